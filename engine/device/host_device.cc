#include "engine/device/host_device.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/key_memory.h"
#include "base/secret_bytes.h"

namespace stampede::engine {
namespace {

Memory Filled(size_t bytes, uint8_t value) {
  constexpr size_t kAlignment = 256;
  const size_t allocated = bytes + kAlignment;
  auto* start = static_cast<uint8_t*>(AllocateSecret(allocated));
  Memory memory(start + (0 - reinterpret_cast<uintptr_t>(start)) % kAlignment,
                [start, allocated](uint8_t* /*doomed*/) { FreeSecret(start, allocated); });
  std::memset(memory.get(), value, bytes);
  return memory;
}

bool IsZero(const void* memory, size_t bytes) {
  const auto* first = static_cast<const uint8_t*>(memory);
  return first[0] == 0 && std::memcmp(first, first + 1, bytes - 1) == 0;
}

// A kernel's registers are stack memory here. The CPU's arithmetics use less than half of this.
[[gnu::noinline]] void WipeStack() {
  uint8_t stack[64 << 10];
  Wipe(stack, sizeof stack);
}

class HostStream final : public Stream {
 public:
  void Upload(void* device, const void* host, size_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  void Download(void* host, const void* device, size_t bytes) override {
    std::memcpy(host, device, bytes);
  }

  void Launch(const Kernel& kernel, int blocks, const BatchArguments& batch) override {
    const auto entry = reinterpret_cast<HostEntry>(const_cast<void*>(kernel.entry));
    for (int block = 0; block < blocks; ++block) {
      const Memory shared = Filled(kernel.shared_bytes, 0xa5);  // A GPU's starts as anything.
      entry(block, shared.get(), batch);
      CHECK(IsZero(shared.get(), kernel.shared_bytes)) << "a kernel left shared memory unwiped";
    }
    CHECK(IsZero(batch.scratch, blocks * kernel.scratch_bytes)) << "a kernel left scratch unwiped";
    WipeStack();
  }

  absl::Status Wait() override { return absl::OkStatus(); }
};

class HostDevice final : public Device {
 public:
  std::string name() const override { return "host emulation"; }
  int multiprocessors() const override { return 8; }
  absl::Status Install(const Kernel& /*kernel*/) override { return absl::OkStatus(); }
  absl::StatusOr<Memory> Allocate(size_t bytes) override { return Filled(bytes, 0); }
  absl::StatusOr<Memory> AllocateStaging(size_t bytes) override { return Filled(bytes, 0); }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<HostStream>();
  }
};

}  // namespace

std::unique_ptr<Device> NewHostDevice() { return std::make_unique<HostDevice>(); }

}  // namespace stampede::engine
