#include "gpu/device/cuda_device.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/secret_bytes.h"
#include "engine/device/device.h"
#include "gpu/device/polling.h"

namespace stampede::engine::gpu {
namespace {

using std::chrono::steady_clock;

// A batch takes milliseconds. A kernel cannot be cancelled, so after this long the device is lost.
constexpr std::chrono::seconds kStallLimit(20);
// No step of a secret exponent is quicker, so polling can start after so many of them.
constexpr std::chrono::nanoseconds kShortestStep(900);
// A lone batch's caller would notice every sleep, so for this long after that its thread spins.
constexpr std::chrono::microseconds kLoneSpin(1100);
// Between polls. It grows with each wave of blocks that waits for the device, which then has no
// gap.
constexpr std::chrono::microseconds kLeastPause(20), kPauseForWave(300);

// What a device's streams are waiting for.
struct Backlog {
  const int multiprocessors;
  std::atomic<int> streams = 0, blocks = 0;
};

absl::Status ToStatus(cudaError_t error, std::string_view doing) {
  if (error == cudaSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("CUDA failed to ", doing, ": ", cudaGetErrorString(error),
                                          " (", cudaGetErrorName(error), ")"));
}

class CudaStream final : public Stream {
 public:
  CudaStream(int ordinal, cudaStream_t stream, int top_priority, Backlog& backlog)
      : ordinal_(ordinal), stream_(stream), top_priority_(top_priority), backlog_(backlog) {}
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override { cudaStreamDestroy(stream_); }

  void Upload(void* device, const void* host, size_t bytes) override {
    Enqueue("copy to the GPU",
            [&] { return cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream_); });
  }

  void Download(void* host, const void* device, size_t bytes) override {
    Enqueue("copy from the GPU",
            [&] { return cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream_); });
  }

  void Launch(const Kernel& kernel, int blocks, const BatchArguments& batch) override {
    if (!kernel.brief) {
      first_poll_ = steady_clock::now() + batch.secret_steps * kShortestStep;
      blocks_ += blocks;
    }
    cudaLaunchAttribute priority = {.id = cudaLaunchAttributePriority};
    priority.val.priority = kernel.brief ? top_priority_ : 0;
    const cudaLaunchConfig_t config = {.gridDim = dim3(blocks),
                                       .blockDim = dim3(kernel.threads),
                                       .dynamicSmemBytes = kernel.shared_bytes,
                                       .stream = stream_,
                                       .attrs = &priority,
                                       .numAttrs = 1};
    BatchArguments copy = batch;
    void* argument = &copy;
    Enqueue("launch a kernel",
            [&] { return cudaLaunchKernelExC(&config, kernel.entry, &argument); });
  }

  absl::Status Wait() override {
    const int blocks = std::exchange(blocks_, 0);
    ++backlog_.streams;
    backlog_.blocks += blocks;
    std::this_thread::sleep_until(std::exchange(first_poll_, {}));
    const auto outcome = [this]() -> std::optional<absl::Status> {
      const cudaError_t state = cudaStreamQuery(stream_);
      if (state == cudaErrorNotReady) return std::nullopt;
      return ToStatus(state, "run a batch");
    };
    const auto pause = [&](Lateness late) -> Lateness {
      if (blocks == 0 || (backlog_.streams == 1 && late < kLoneSpin)) return {};
      const int queued = backlog_.blocks - backlog_.multiprocessors;
      return std::max(kLeastPause, kPauseForWave * queued / backlog_.multiprocessors);
    };
    if (status_.ok()) status_ = PollDevice(outcome, pause, kStallLimit);
    --backlog_.streams;
    backlog_.blocks -= blocks;
    return status_;
  }

 private:
  template <class Call>
  void Enqueue(std::string_view doing, const Call& call) {
    if (status_.ok()) status_ = ToStatus(cudaSetDevice(ordinal_), doing);
    if (status_.ok()) status_ = ToStatus(call(), doing);
  }

  int ordinal_;
  cudaStream_t stream_;
  int top_priority_;
  Backlog& backlog_;
  int blocks_ = 0;  // Launched since the last Wait, brief ones aside.
  steady_clock::time_point first_poll_;
  absl::Status status_;
};

class Gpu final : public Device {
 public:
  Gpu(int ordinal, const cudaDeviceProp& properties) : ordinal_(ordinal), properties_(properties) {}

  std::string name() const override { return properties_.name; }
  int multiprocessors() const override { return properties_.multiProcessorCount; }

  absl::Status Install(const Kernel& kernel) override {
    if (kernel.entry == nullptr) {
      return absl::FailedPreconditionError("these kernels were left out by the build's --gpu");
    }
    cudaError_t error = cudaSetDevice(ordinal_);
    if (error == cudaSuccess) {
      error = cudaFuncSetAttribute(kernel.entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   static_cast<int>(kernel.shared_bytes));
    }
    return ToStatus(error, absl::StrCat("load the kernels on ", name()));
  }

  absl::StatusOr<Memory> Allocate(size_t bytes) override {
    void* memory = nullptr;
    cudaError_t error = cudaSetDevice(ordinal_);
    if (error == cudaSuccess) error = cudaMalloc(&memory, bytes);
    Memory owner(static_cast<uint8_t*>(memory), [this, bytes](uint8_t* doomed) {
      Zero(doomed, bytes);
      cudaFree(doomed);
    });
    if (error == cudaSuccess) error = Zero(memory, bytes);
    if (error != cudaSuccess) return ToStatus(error, absl::StrCat("allocate ", bytes, " bytes"));
    return owner;
  }

  absl::StatusOr<Memory> AllocateStaging(size_t bytes) override {
    void* memory = nullptr;
    cudaError_t error = cudaSetDevice(ordinal_);
    if (error == cudaSuccess) error = cudaMallocHost(&memory, bytes);
    if (error != cudaSuccess) return ToStatus(error, absl::StrCat("pin ", bytes, " bytes"));
    std::memset(memory, 0, bytes);
    return Memory(static_cast<uint8_t*>(memory), [bytes](uint8_t* doomed) {
      Wipe(doomed, bytes);
      cudaFreeHost(doomed);
    });
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    cudaStream_t stream = nullptr;
    int top_priority = 0;
    cudaError_t error = cudaSetDevice(ordinal_);
    if (error == cudaSuccess) error = cudaDeviceGetStreamPriorityRange(nullptr, &top_priority);
    if (error == cudaSuccess) error = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    if (error != cudaSuccess) return ToStatus(error, "create a stream");
    return std::make_unique<CudaStream>(ordinal_, stream, top_priority, backlog_);
  }

 private:
  cudaError_t Zero(void* memory, size_t bytes) const {
    cudaError_t error = cudaSetDevice(ordinal_);
    if (error == cudaSuccess) error = cudaMemset(memory, 0, bytes);
    return error == cudaSuccess ? cudaStreamSynchronize(nullptr) : error;
  }

  int ordinal_;
  cudaDeviceProp properties_;
  Backlog backlog_{properties_.multiProcessorCount};
};

}  // namespace

absl::StatusOr<int> CountCudaDevices() {
  // By default streams share 8 hardware queues, where one batch would wait behind another.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", /*overwrite=*/0);

  int count = 0, driver_version = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  // A missing driver gives the same error as an old one; only the version tells them apart.
  cudaDriverGetVersion(&driver_version);
  if (driver_version == 0 || error == cudaErrorStubLibrary) {
    return absl::UnavailableError("no NVIDIA driver is installed");
  }
  if (error == cudaErrorNoDevice) return absl::UnavailableError("no NVIDIA GPU is visible");
  if (error != cudaSuccess) return ToStatus(error, "start (it needs driver 580 or later)");
  return count;
}

absl::StatusOr<CudaDevice> OpenCudaDevice(int ordinal) {
  cudaDeviceProp properties;
  const cudaError_t error = cudaGetDeviceProperties(&properties, ordinal);
  if (error != cudaSuccess) return ToStatus(error, absl::StrCat("open GPU ", ordinal));
  return CudaDevice{std::make_unique<Gpu>(ordinal, properties),
                    {.compute_capability = 10 * properties.major + properties.minor,
                     .shared_bytes = properties.sharedMemPerBlockOptin}};
}

}  // namespace stampede::engine::gpu
