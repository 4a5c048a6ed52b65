// Builds a key's record on the host, once, at load.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "engine/pipeline/key_record.h"
#include "engine/pipeline/schedule.h"
#include "rsa/private_key.h"

namespace stampede::engine {

// A KeyRecord's bytes, and the length of its public exponent's schedule.
struct RecordImage {
  SecretBytes bytes;
  int public_steps = 0;
};

// Zero-extends a big-endian number into `limbs`, which it must fit.
inline void ToLimbs(ByteView big_endian, std::span<uint32_t> limbs) {
  std::ranges::fill(limbs, 0);
  for (size_t i = 0; i < big_endian.size(); ++i) {
    limbs[i / 4] |= uint32_t{big_endian[big_endian.size() - 1 - i]} << (8 * (i % 4));
  }
}

// make_prime(p, other prime, constants) fills the ring's part of a half.
template <class Record, class MakePrime>
absl::StatusOr<RecordImage> MakeRecord(const PrivateKey& key, uint64_t fingerprint,
                                       const MakePrime& make_prime) {
  RecordImage image = {.bytes = SecretBytes(sizeof(Record))};
  Record& record = *new (image.bytes.data()) Record{};
  record.fingerprint = fingerprint;
  ToLimbs(key.public_key().modulus(), record.modulus);

  const PrivateNumbers& numbers = key.ExposeSecretNumbers();
  const ByteView primes[2] = {numbers.p, numbers.q}, exponents[2] = {numbers.dp, numbers.dq};
  for (int side = 0; side < 2; ++side) {
    typename Record::Half& half = record.halves[side];
    make_prime(primes[side], primes[1 - side], half.prime);
    ToLimbs(primes[1 - side], half.other_prime);

    const auto schedule = [&](Exponent exponent, int steps) {
      return std::span(half.schedules).subspan(size_t{exponent} * kMaxPublicSteps, steps);
    };
    const uint64_t e = key.public_key().exponent();
    image.public_steps = SchedulePublic(e, schedule(kPublic, kMaxPublicSteps));
    SchedulePublic(e - 1, schedule(kBlinding, kMaxPublicSteps));

    SecretVector<uint32_t> d(Record::kLimbs), p(Record::kLimbs);
    ToLimbs(exponents[side], d);
    ToLimbs(primes[side], p);
    const std::span<uint8_t> quotient = schedule(kQuotient, Record::kQuotientSteps);
    if constexpr (Record::kWindowBits != 0) {
      ScheduleFixedWindows(d, Record::kWindowBits, quotient);
    } else if (!ScheduleSecret(d, p, Record::kEntries, schedule(kDivisor, kDivisorSteps),
                               quotient)) {
      return absl::InvalidArgumentError(
          "its private exponent does not fit the GPU's fixed schedule: generate another key");
    }
  }
  return image;
}

}  // namespace stampede::engine
