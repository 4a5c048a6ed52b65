#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "rsa/private_key.h"
#include "rsa/size_class.h"

namespace stampede {

// One engine's copy of a key. Immutable. Destruction wipes it, and may block briefly on a device.
// The engine outlives it, and it outlives every Run that uses it.
class ResidentKey {
 public:
  virtual ~ResidentKey() = default;
};

// Which method an engine that has two should use.
enum class Way : uint8_t {
  kFastest,
  kIndependent,  // For a retry: the one that shares no code with the GPU.
  kBoth,         // For a self-test: verified only if they agree.
};

// output = input^d mod n. Both are big-endian, of the modulus's length. They may be the same
// bytes, except with kBoth, and otherwise do not overlap.
struct Operation {
  const ResidentKey* key = nullptr;  // From the engine that runs the operation.
  const uint8_t* input = nullptr;    // Below n.
  uint8_t* output = nullptr;
  bool verified = false;  // Whether output^e = input is known. Until then, output is not written.
  Way way = Way::kFastest;
};

struct EngineInfo {
  std::string kind;        // "gpu" or "cpu".
  std::string device;      // The hardware, for people.
  std::string arithmetic;  // The method's name.
  int concurrency = 1;     // How many simultaneous Run calls keep the hardware busy.
};

struct EngineCapacity {
  int batch_size = 0;  // The most operations in one Run; 0 if the engine does not take the class.
  int operations_per_second = 0;  // A rough estimate of the whole engine's rate, for sizing queues.
  int window = 0;  // Running more operations than this at once only adds delay. 0 if unknown.
  int at_once =
      0;  // The operations that fill the hardware. 0 if `concurrency` calls of any size do.
};

// The raw RSA private operation: blinded, in constant time, and checked before release.
// Thread-safe.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual const EngineInfo& info() const = 0;
  virtual EngineCapacity capacity(SizeClass size_class) const = 0;

  // Requires a size class that the engine takes. The result does not refer to `key`.
  virtual absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key) = 0;

  // Runs 1 to `batch_size` operations whose keys share a size class, and blocks until they end.
  // Calls beyond `concurrency` may wait their turn. An operation that fails its check stays
  // unverified, and the call is still OK. An error means that the engine is lost for the life of
  // the process; then no operation is verified.
  virtual absl::Status Run(std::span<Operation> batch) = 0;

  // Whether the hardware has failed for good, in any call or while wiping a key.
  virtual bool lost() const { return false; }
};

}  // namespace stampede
