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

// Its top three bits are set, so that the lengths of up to five add up in their product.
Bytes RandomPrime(int bits) {
  const BigNum prime = NewBigNum();
  do {
    CHECK(BN_generate_prime_ex(prime.get(), bits, /*safe=*/0, nullptr, nullptr, nullptr));
  } while (BN_mod_word(prime.get(), kExponent) == 1 || !BN_is_bit_set(prime.get(), bits - 3));
  return ToBytes(prime.get());
}

absl::Status Write(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text << std::flush;
  return file ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

}  // namespace

Keys MakeInsecureKeys(int bits, int primes, int count) {
  // A key's first two primes are a pair from one pool, and all keys have the same others.
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t i = 1; std::ssize(pairs) < count; ++i) {
    for (size_t j = 0; j < i && std::ssize(pairs) < count; ++j) pairs.emplace_back(i, j);
  }
  const int pair_bits = (bits + primes - 1) / primes;
  std::vector<Bytes> pool(pairs.back().first + 1), others;
  InParallel(pool.size(), UsableCores(), [&](size_t i) { pool[i] = RandomPrime(pair_bits); });
  for (int left = bits - 2 * pair_bits, more = primes - 2; more > 0; --more) {
    others.push_back(RandomPrime(left / more));
    left -= left / more;
  }
  Keys keys(count);
  InParallel(keys.size(), UsableCores(), [&](size_t i) {
    std::vector<Bytes> own = {pool[pairs[i].first], pool[pairs[i].second]};
    own.insert(own.end(), others.begin(), others.end());
    keys[i] = DeriveKeyVarTime(own, kExponent).value();
  });
  return keys;
}

absl::Status WriteKeys(const Keys& keys, const std::filesystem::path& folder, bool decrypt) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + folder.string());
  return TryInParallel(keys.size(), UsableCores(), [&](size_t i) {
    const int primes = keys[i]->primes();
    const std::string name =
        absl::StrCat("insecure-", decrypt ? "decrypt-" : "", keys[i]->public_key().bits(),
                     primes > 2 ? absl::StrCat("x", primes) : "", "-", i);
    const SecretBytes pem = ToPem(*keys[i]);
    absl::Status status =
        Write(folder / (name + ".pem"), {reinterpret_cast<const char*>(pem.data()), pem.size()});
    if (decrypt) status.Update(Write(folder / (name + ".yaml"), "purpose: decrypt\n"));
    return status;
  });
}

}  // namespace stampede::bench
