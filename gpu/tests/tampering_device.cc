#include "gpu/tests/tampering_device.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"

namespace stampede::engine::gpu {
namespace {

class TamperingStream final : public Stream {
 public:
  TamperingStream(std::unique_ptr<Stream> stream, const Tampering& tampering)
      : stream_(std::move(stream)), tampering_(tampering) {}

  void Upload(void* device, const void* host, size_t bytes) override {
    const std::span content(static_cast<const uint8_t*>(host), bytes);
    const bool wipe = std::ranges::all_of(content, [](uint8_t byte) { return byte == 0; });
    if (tampering_.skip_upload || (wipe && tampering_.skip_wipes)) return;
    stream_->Upload(device, host, bytes);
    if (tampering_.upload) EditOnDevice(device, bytes, tampering_.upload);
  }

  void Download(void* host, const void* device, size_t bytes) override {
    if (tampering_.skip_download) return;
    stream_->Download(host, device, bytes);
    CHECK_OK(stream_->Wait());
    if (tampering_.download) tampering_.download({static_cast<uint8_t*>(host), bytes});
  }

  void Launch(const Kernel& kernel, int blocks, const BatchArguments& batch) override {
    const bool finish = kernel.brief;
    if (finish && tampering_.partials) {
      EditOnDevice(batch.partials, tampering_.partial_bytes, tampering_.partials);
    }
    if (!(finish ? tampering_.skip_finish : tampering_.skip_power)) {
      BatchArguments told = batch;
      if (tampering_.arguments && finish) tampering_.arguments(told);
      stream_->Launch(kernel, blocks, told);
    }
  }

  absl::Status Wait() override {
    CHECK_OK(stream_->Wait());
    return tampering_.wait;
  }

 private:
  void EditOnDevice(void* device, size_t bytes, const Tampering::Edit& edit) {
    std::vector<uint8_t> copy(bytes);
    stream_->Download(copy.data(), device, bytes);
    CHECK_OK(stream_->Wait());
    edit(copy);
    stream_->Upload(device, copy.data(), bytes);
    CHECK_OK(stream_->Wait());
  }

  std::unique_ptr<Stream> stream_;
  const Tampering& tampering_;
};

class TamperingDevice final : public Device {
 public:
  TamperingDevice(std::unique_ptr<Device> device, const Tampering& tampering)
      : device_(std::move(device)), tampering_(tampering) {}

  std::string name() const override { return device_->name(); }
  int multiprocessors() const override { return device_->multiprocessors(); }
  absl::Status Install(const Kernel& kernel) override { return device_->Install(kernel); }
  absl::StatusOr<Memory> Allocate(size_t bytes) override { return device_->Allocate(bytes); }
  absl::StatusOr<Memory> AllocateStaging(size_t bytes) override {
    return device_->AllocateStaging(bytes);
  }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    absl::StatusOr<std::unique_ptr<Stream>> stream = device_->NewStream();
    if (!stream.ok()) return stream;
    return std::make_unique<TamperingStream>(*std::move(stream), tampering_);
  }

 private:
  std::unique_ptr<Device> device_;
  const Tampering& tampering_;
};

}  // namespace

std::unique_ptr<Device> Tamper(std::unique_ptr<Device> device, const Tampering& tampering) {
  return std::make_unique<TamperingDevice>(std::move(device), tampering);
}

}  // namespace stampede::engine::gpu
