#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "engine/pipeline/kernel.h"
#include "engine/pipeline/make_record.h"
#include "rsa/private_key.h"

namespace stampede::engine {

// The size classes that a Device takes: all but SizeClass::kLarger.
inline constexpr int kDeviceSizeClasses = 3;

// All that the engine knows of one way to multiply, for one size class.
struct SizedArithmetic {
  size_t block_bytes;  // Of an input or output: twice the class's longest prime.
  KernelSet kernels;
  ByteView tables;  // Lives as long as the process.
  size_t record_bytes;
  std::function<absl::StatusOr<RecordImage>(const PrivateKey&, uint64_t fingerprint)> make_record;
};

struct Arithmetic {
  std::string name;
  std::array<SizedArithmetic, kDeviceSizeClasses> sizes;
  int slowness =
      1;  // Roughly how many times slower than the tensor cores it is, for sizing queues.
};

}  // namespace stampede::engine
