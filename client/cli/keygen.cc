#include "absl/time/clock.h"
#include "client/cli/add_version.h"
#include "client/cli/commands.h"
#include "rsa/key_generation.h"

namespace stampede {
namespace {

// RFC 9474 wants the PSS OID. All its variants use SHA-384, and differ in their salt.
absl::StatusOr<std::optional<PssRestrictions>> ChoosePss(const KeygenOptions& options,
                                                         const NextVersion& next) {
  const std::optional<PssRestrictions> newest =
      next.earlier.empty() ? std::nullopt : next.earlier.back().pss;
  if (next.policy.purpose != Purpose::kBlindSign) {
    if (!options.salt_length) return newest;
    return absl::InvalidArgumentError("--salt-length is only for the purpose blind_sign");
  }
  if (newest && !options.salt_length) return newest;
  return PssRestrictions{Hash::kSha384, Hash::kSha384,
                         options.salt_length.value_or(DigestSize(Hash::kSha384))};
}

}  // namespace

absl::Status RunKeygen(const KeygenOptions& options) {
  return AddVersion(options, [&](const NextVersion& next) -> absl::StatusOr<KeyFile> {
    const auto pss = ChoosePss(options, next);
    if (!pss.ok()) return pss.status();
    int bits = KeygenOptions::kDefaultBits, primes = 2;
    if (!next.earlier.empty()) {
      bits = next.earlier.back().public_key().bits();
      bits += bits % 2;
      if (!next.earlier.back().retired()) primes = next.earlier.back().key->primes();
    }
    const auto key = GenerateKey(options.bits.value_or(bits), options.primes.value_or(primes));
    if (!key.ok()) return key.status();
    return KeyFile{.key = *key, .pss = *pss, .marks = {.created = absl::Now()}};
  });
}

}  // namespace stampede
