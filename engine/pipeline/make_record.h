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

// make_prime(p, the inverse of its cofactor, constants) fills the ring's part of a share.
template <class Record, class MakePrime>
absl::StatusOr<RecordImage> MakeRecord(const PrivateKey& key, uint64_t fingerprint,
                                       const MakePrime& make_prime) {
  const KeySize size = kKeySizes[static_cast<int>(key.size_class())];
  RecordImage image = {.bytes = SecretBytes(sizeof(Record))};
  Record& record = *new (image.bytes.data()) Record{};
  record.fingerprint = fingerprint;
  ToLimbs(key.public_key().modulus(), record.modulus);

  for (int index = 0; index < size.primes; ++index) {
    const PrivateNumbers::Factor& factor = key.ExposeSecretNumbers().factors[index];
    const Cofactor cofactor = key.ExposeSecretCofactor(index);
    typename Record::Share& share = record.shares[index];
    make_prime(factor.prime, cofactor.inverse, share.prime);
    ToLimbs(cofactor.value, share.cofactor);

    const auto schedule = [&](Exponent exponent, int steps) {
      return std::span(share.schedules).subspan(size_t{exponent} * kMaxPublicSteps, steps);
    };
    const uint64_t e = key.public_key().exponent();
    image.public_steps = SchedulePublic(e, schedule(kPublic, kMaxPublicSteps));
    SchedulePublic(e - 1, schedule(kBlinding, kMaxPublicSteps));

    SecretVector<uint32_t> d(Record::kLimbs), p(Record::kLimbs);
    ToLimbs(factor.exponent, d);
    ToLimbs(factor.prime, p);
    const std::span<uint8_t> quotient = schedule(kQuotient, Record::SecretSteps(size.prime_bits));
    if constexpr (Record::kWindowBits != 0) {
      ScheduleFixedWindows(d, Record::kWindowBits, quotient);
    } else if (!ScheduleSecret(d, p, Record::kEntries, schedule(kDivisor, kDivisorSteps),
                               quotient)) {
      return absl::InvalidArgumentError(
          "its private exponent does not fit the GPU's fixed schedule: generate another key");
    }
  }
  image.bytes.resize(Record::Bytes(size.primes));
  return image;
}

}  // namespace stampede::engine
