#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/device/arithmetic.h"
#include "engine/device/device.h"
#include "engine/device/tiling.h"

namespace stampede::engine {

// Carries one batch at a time to the device and back, on a stream and buffers of its own.
// Thread-compatible.
class BatchRunner {
 public:
  // The most that any batch will need.
  struct Needs {
    // Makes room for `items` in up to `tiles` tiles.
    void Include(const SizedArithmetic& arithmetic, size_t items, size_t tiles);

    size_t request_bytes = 0, reply_bytes = 0, partial_bytes = 0, scratch_bytes = 0;
  };

  static absl::StatusOr<std::unique_ptr<BatchRunner>> Create(Device& device, const Needs& needs);

  ~BatchRunner();

  // Where to plan the next batch.
  Tiling& tiling() { return tiling_; }

  // Runs the planned batch, and gives each item that passed its checks its output and its
  // `verified`. `tables` is the device's copy of the arithmetic's.
  absl::Status Run(const SizedArithmetic& arithmetic, const void* tables);

 private:
  BatchRunner() = default;

  std::unique_ptr<Stream> stream_;
  Memory host_request_, host_reply_;
  Memory request_, reply_, partials_, scratch_;  // On the device.
  Tiling tiling_;
};

}  // namespace stampede::engine
