// Computes the constants of layout.h on the host.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/openssl.h"
#include "base/secret_bytes.h"
#include "gpu/arithmetic/rns/layout.h"

namespace stampede::engine::gpu::rns {

// The two bases for primes of up to kBits bits. Immutable.
template <int kBits>
class Bases {
 public:
  using Layout = rns::Layout<kBits>;
  static constexpr int kLimbs = Layout::kLimbs;

  static const Bases& Get();

  const typename Layout::Tables& tables() const { return *tables_; }

  // Fills in the constants of the prime p. Both numbers are big-endian and secret; only their
  // lengths affect branches and addresses.
  void MakePrime(ByteView p, ByteView cofactor_inverse, typename Layout::Prime& prime) const;

 private:
  Bases();

  template <class Extensions>
  void FillFirstExtension(Extensions& extensions);
  template <class Extensions>
  void FillSecondExtension(Extensions& extensions);
  void FillFromBytes();

  // Channels are numbered through A and then B.
  Modulus modulus(int channel) const { return tables_->moduli.at[channel / 4][channel % 4]; }
  void SetResidues(const BIGNUM* number, typename Layout::Residues& residues) const;

  std::unique_ptr<typename Layout::Tables> tables_;
  BigNum m_, n_;                 // The products of A and of B.
  std::vector<uint32_t> scale_;  // What each channel holds of the number one: 1 in A, sigma in B.
  std::vector<uint32_t> limb_scale_;  // scale_ times 2^(32 * (kLimbs + 1)).
};

}  // namespace stampede::engine::gpu::rns
