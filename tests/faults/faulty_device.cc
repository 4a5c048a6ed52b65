#include "tests/faults/faulty_device.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <fstream>
#include <functional>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>

#include "gpu/device/polling.h"

namespace stampede::engine {
namespace {

// Stands for the CUDA stream's 20 s.
constexpr std::chrono::seconds kStallLimit(2);

struct Condition {
  bool Suffers(std::string_view fault) const {
    std::string named;
    std::ifstream(control) >> named;
    return named == fault;
  }
  void BlockIfStalled() const { stalled.wait(true); }

  const std::filesystem::path control;
  const size_t key_bytes;
  std::atomic<bool> stuck = false, stalled = false;
};

class FaultyStream final : public Stream {
 public:
  FaultyStream(std::unique_ptr<Stream> stream, Condition& condition)
      : stream_(std::move(stream)), condition_(condition) {}
  ~FaultyStream() override { condition_.BlockIfStalled(); }

  void Upload(void* device, const void* host, size_t bytes) override {
    if (condition_.Suffers("stale")) return;
    stream_->Upload(device, host, bytes);
    const auto* content = static_cast<const uint8_t*>(host);
    if (bytes == condition_.key_bytes && std::none_of(content, content + bytes, std::identity())) {
      std::cerr << "A resident key was wiped\n";
    }
  }

  void Download(void* host, const void* device, size_t bytes) override {
    stream_->Download(host, device, bytes);
    if (condition_.Suffers("output")) static_cast<uint8_t*>(host)[100] ^= 1;
  }

  void Launch(const Kernel& kernel, int blocks, const BatchArguments& batch) override {
    if (condition_.Suffers("launch")) status_ = absl::InternalError("failed to launch a kernel");
    if (condition_.Suffers("sticky")) condition_.stuck = true;
    if (condition_.Suffers("stall")) condition_.stalled = true;
    if (!status_.ok() || condition_.stuck || condition_.stalled) return;

    if (kernel.brief && condition_.Suffers("half")) batch.partials[1] ^= 1;
    if (condition_.Suffers("key"))
      std::memset(const_cast<void*>(batch.keys[0]), 0, condition_.key_bytes);
    stream_->Launch(kernel, blocks, batch);
  }

  absl::Status Wait() override {
    if (condition_.stuck) return absl::InternalError("an illegal memory access");
    if (condition_.stalled && status_.ok()) {
      status_ = gpu::PollDevice([] { return std::optional<absl::Status>(); },
                                [](gpu::Lateness /*late*/) { return std::chrono::milliseconds(1); },
                                kStallLimit);
    }
    return status_.ok() ? stream_->Wait() : status_;
  }

 private:
  const std::unique_ptr<Stream> stream_;
  Condition& condition_;
  absl::Status status_;
};

class FaultyDevice final : public Device {
 public:
  FaultyDevice(std::unique_ptr<Device> device, std::filesystem::path control, size_t key_bytes)
      : device_(std::move(device)),
        condition_{.control = std::move(control), .key_bytes = key_bytes} {}

  std::string name() const override { return device_->name(); }
  int multiprocessors() const override { return device_->multiprocessors(); }

  absl::Status Install(const Kernel& kernel) override {
    if (condition_.Suffers("install")) return absl::InternalError("no kernel image is available");
    return device_->Install(kernel);
  }

  absl::StatusOr<Memory> Allocate(size_t bytes) override {
    if (condition_.Suffers("allocation")) return absl::InternalError("out of device memory");
    absl::StatusOr<Memory> memory = device_->Allocate(bytes);
    if (!memory.ok()) return memory;
    return Memory(memory->release(), [this, release = memory->get_deleter()](uint8_t* doomed) {
      condition_.BlockIfStalled();
      release(doomed);
    });
  }

  absl::StatusOr<Memory> AllocateStaging(size_t bytes) override {
    return device_->AllocateStaging(bytes);
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    absl::StatusOr<std::unique_ptr<Stream>> stream = device_->NewStream();
    if (!stream.ok()) return stream;
    return std::make_unique<FaultyStream>(*std::move(stream), condition_);
  }

 private:
  const std::unique_ptr<Device> device_;
  Condition condition_;
};

}  // namespace

std::unique_ptr<Device> WithFaults(std::unique_ptr<Device> device, std::filesystem::path control,
                                   size_t key_bytes) {
  return std::make_unique<FaultyDevice>(std::move(device), std::move(control), key_bytes);
}

}  // namespace stampede::engine
