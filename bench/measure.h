// Times private operations, from bytes in host memory to bytes in host memory.
#pragma once

#include <chrono>
#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "bench/keys.h"
#include "engine/engine.h"

namespace stampede::bench {

using Seconds = std::chrono::duration<double>;

struct Measurement {
  int batch_size;
  int in_flight;
  double operations_per_second;
  double median_batch_ms;
};

// Calls round(thread), which does `batch_size` operations, again and again on each thread for
// `duration`, after one round that is not timed.
absl::StatusOr<Measurement> Time(int threads, int batch_size, Seconds duration,
                                 absl::FunctionRef<absl::Status(size_t)> round);

// These two take random inputs. A failed check, or a sampled result that OpenSSL rejects, is an
// error.

// Each item's key is drawn at random. Zero, for `batch_size` or `in_flight`, means the engine's
// own.
absl::StatusOr<Measurement> MeasureEngine(Engine& engine, const Keys& keys, int batch_size,
                                          int in_flight, Seconds duration);

// OpenSSL's own RSA, with a copy of the key on every core, as `openssl speed -multi` runs it.
absl::StatusOr<Measurement> MeasureOpenSsl(const PrivateKey& key, Seconds duration);

}  // namespace stampede::bench
