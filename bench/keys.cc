#include "bench/keys.h"

#include <openssl/bn.h>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/openssl.h"
#include "base/parallel.h"
#include "cpu/cpu_engine.h"
#include "rsa/evp_key.h"
#include "rsa/key_generation.h"

namespace stampede::bench {
namespace {

constexpr uint64_t kExponent = 65537;

Bytes RandomPrime(int bits) {
  const BigNum prime = NewBigNum();
  do {
    CHECK(BN_generate_prime_ex(prime.get(), bits, /*safe=*/0, nullptr, nullptr, nullptr));
  } while (BN_mod_word(prime.get(), kExponent) == 1);
  return ToBytes(prime.get());
}

absl::Status Write(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text << std::flush;
  return file ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

}  // namespace

Keys MakeInsecureKeys(int bits, int count) {
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t i = 1; std::ssize(pairs) < count; ++i) {
    for (size_t j = 0; j < i && std::ssize(pairs) < count; ++j) pairs.emplace_back(i, j);
  }
  std::vector<Bytes> primes(pairs.back().first + 1);
  CHECK_OK(TryInParallel(primes.size(), UsableCores(), [&](size_t i) {
    primes[i] = RandomPrime(bits / 2);
    return absl::OkStatus();
  }));
  Keys keys(count);
  CHECK_OK(TryInParallel(keys.size(), UsableCores(), [&](size_t i) {
    auto key = DeriveKeyVarTime(primes[pairs[i].first], primes[pairs[i].second], kExponent);
    if (key.ok()) keys[i] = *key;
    return key.status();
  }));
  return keys;
}

absl::Status WriteKeys(const Keys& keys, const std::filesystem::path& folder, bool decrypt) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + folder.string());
  return TryInParallel(keys.size(), UsableCores(), [&](size_t i) {
    const std::string name =
        absl::StrCat("insecure-", decrypt ? "decrypt-" : "", keys[i]->public_key().bits(), "-", i);
    const SecretBytes pem = ToPem(*keys[i]);
    absl::Status status =
        Write(folder / (name + ".pem"), {reinterpret_cast<const char*>(pem.data()), pem.size()});
    if (decrypt) status.Update(Write(folder / (name + ".yaml"), "purpose: decrypt\n"));
    return status;
  });
}

}  // namespace stampede::bench
