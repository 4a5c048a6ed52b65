// The engine's boundary with whatever runs its kernels: the CUDA runtime, or the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/pipeline/batch.h"
#include "engine/pipeline/kernel.h"

namespace stampede::engine {

// Starts zeroed, is aligned to 256 bytes, and is wiped when freed, unless the device is lost.
using Memory = std::unique_ptr<uint8_t, std::function<void(uint8_t*)>>;

// Runs work in the order given. Only Wait blocks, and it reports any earlier failure.
// Thread-compatible.
class Stream {
 public:
  virtual ~Stream() = default;

  // The host side of a copy should be staging memory, and must be if it is secret.
  virtual void Upload(void* device, const void* host, size_t bytes) = 0;
  virtual void Download(void* host, const void* device, size_t bytes) = 0;
  virtual void Launch(const Kernel& kernel, int blocks, const BatchArguments& batch) = 0;

  // An error means that the device is lost, or has stalled.
  virtual absl::Status Wait() = 0;
};

// Thread-safe. Outlives its memory and its streams.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  // How many blocks run at once.
  virtual int multiprocessors() const = 0;

  // Before a kernel's first launch. Fails if the device cannot run it.
  virtual absl::Status Install(const Kernel& kernel) = 0;

  virtual absl::StatusOr<Memory> Allocate(size_t bytes) = 0;
  // Host memory that the device copies to and from directly.
  virtual absl::StatusOr<Memory> AllocateStaging(size_t bytes) = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
};

}  // namespace stampede::engine
