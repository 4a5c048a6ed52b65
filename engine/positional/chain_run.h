#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "engine/device/device.h"
#include "engine/positional/chain_kernel.h"

namespace stampede::engine {

// A chain's numbers on a device, which outlives it. Nothing here is secret.
class ChainRun {
 public:
  // The items of `blocks` blocks take `numbers` in turn. These are big-endian and below the odd
  // `modulus`, which fits the chain's limbs.
  static absl::StatusOr<ChainRun> Create(Device& device, const Chain& chain, ChainSteps steps,
                                         ByteView modulus, std::span<const Bytes> numbers,
                                         int blocks);

  int items() const { return batch_.items; }

  // Runs every item `times` times, and waits.
  absl::Status Launch(int times = 1);
  // DATA_LOSS unless every result of the last launch is OpenSSL's.
  absl::Status Verify();

 private:
  ChainRun() = default;

  Kernel kernel_;
  int blocks_ = 0;
  BatchArguments batch_ = {};
  Bytes expected_;  // The outputs.
  std::unique_ptr<Stream> stream_;
  std::vector<Memory> memory_;
};

}  // namespace stampede::engine
