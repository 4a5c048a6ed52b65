#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "rsa/public_operation.h"

namespace stampede {

struct LoadKey {
  std::string name;
  uint32_t version = 0;
  int bits = 0;
  std::string public_key;       // A DER SubjectPublicKeyInfo.
  int64_t max_queue_items = 0;  // As signer.proto's KeyVersion.
};

// A run of `stampede load`, with every default settled. All counts are positive.
struct LoadPlan {
  Scheme scheme;
  std::vector<LoadKey> keys;  // Not empty.
  int batch = 1;
  int concurrency = 1;         // Calls in flight; with a rate, the most allowed.
  std::optional<double> rate;  // Items a second.
  int connections = 1;
  int threads = 1;  // At most `connections`, which is at most `concurrency`.
  absl::Duration warmup;
  absl::Duration duration;
};

}  // namespace stampede
