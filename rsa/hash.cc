// OpenSSL deprecates SHA256_Init and its kin in favour of EVP, but an EVP digest allocates its
// state and updates a reference count that all threads share. These calls run the same assembly on
// a state that lives on the stack.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "rsa/hash.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

namespace stampede {
namespace {

template <class State, auto Init, auto Update, auto Final>
void DigestWith(std::initializer_list<ByteView> parts, DigestBuffer& buffer) {
  State state;
  Init(&state);
  for (const ByteView part : parts) Update(&state, part.data(), part.size());
  Final(buffer.data(), &state);
  Wipe(&state, sizeof state);
}

// XORs the start of `data` with as much of `mask` as fits, and drops that start.
void Consume(ByteView mask, std::span<uint8_t>& data) {
  const size_t size = std::min(mask.size(), data.size());
  size_t i = 0;
  for (uint64_t word = 0, bits = 0; i + sizeof word <= size; i += sizeof word) {
    std::memcpy(&word, &data[i], sizeof word);
    std::memcpy(&bits, &mask[i], sizeof bits);
    word ^= bits;
    std::memcpy(&data[i], &word, sizeof word);
  }
  for (; i < size; ++i) data[i] ^= mask[i];
  data = data.subspan(size);
}

// The usual case, where the seed and the counter fit one block. Padding that block once, instead of
// for each counter, halves the time.
void XorWithMgf1Sha256(std::span<const uint8_t, SHA256_DIGEST_LENGTH> seed,
                       std::span<uint8_t> data) {
  struct {
    std::array<uint8_t, SHA256_DIGEST_LENGTH> seed;
    std::array<uint8_t, 4> counter;
    std::array<uint8_t, 20> padding = {0x80};
    std::array<uint8_t, 8> bits = BigEndian(uint64_t{8 * (sizeof seed + sizeof counter)});
  } block;
  static_assert(sizeof block == SHA256_CBLOCK);
  std::ranges::copy(seed, block.seed.begin());
  SHA256_CTX fresh, state;
  SHA256_Init(&fresh);
  for (uint32_t counter = 0; !data.empty(); ++counter) {
    block.counter = BigEndian(counter);
    std::ranges::copy(fresh.h, state.h);
    SHA256_Transform(&state, reinterpret_cast<const uint8_t*>(&block));
    for (SHA_LONG& word : state.h) word = htobe32(word);
    Consume({reinterpret_cast<const uint8_t*>(state.h), sizeof state.h}, data);
  }
  Wipe(&block, sizeof block);
  Wipe(&state, sizeof state);
}

void StartHmacHalf(ByteView key, uint8_t pad, SHA256_CTX& state) {
  std::array<uint8_t, SHA256_CBLOCK> block;
  block.fill(pad);
  for (size_t i = 0; i < key.size(); ++i) block[i] ^= key[i];
  SHA256_Init(&state);
  SHA256_Update(&state, block.data(), block.size());
  Wipe(block.data(), block.size());
}

}  // namespace

ByteView Digest(Hash hash, std::initializer_list<ByteView> parts, DigestBuffer& buffer) {
  switch (hash) {
    case Hash::kSha1:
      DigestWith<SHA_CTX, SHA1_Init, SHA1_Update, SHA1_Final>(parts, buffer);
      break;
    case Hash::kSha224:
      DigestWith<SHA256_CTX, SHA224_Init, SHA224_Update, SHA224_Final>(parts, buffer);
      break;
    case Hash::kSha256:
      DigestWith<SHA256_CTX, SHA256_Init, SHA256_Update, SHA256_Final>(parts, buffer);
      break;
    case Hash::kSha384:
      DigestWith<SHA512_CTX, SHA384_Init, SHA384_Update, SHA384_Final>(parts, buffer);
      break;
    case Hash::kSha512:
      DigestWith<SHA512_CTX, SHA512_Init, SHA512_Update, SHA512_Final>(parts, buffer);
      break;
  }
  return ByteView(buffer).first(DigestSize(hash));
}

void XorWithMgf1(Hash hash, ByteView seed, std::span<uint8_t> data) {
  if (hash == Hash::kSha256 && seed.size() == SHA256_DIGEST_LENGTH) {
    return XorWithMgf1Sha256(seed.first<SHA256_DIGEST_LENGTH>(), data);
  }
  DigestBuffer mask;
  for (uint32_t counter = 0; !data.empty(); ++counter) {
    Consume(Digest(hash, {seed, BigEndian(counter)}, mask), data);
  }
  Wipe(mask.data(), mask.size());
}

HmacSha256::HmacSha256(std::span<const uint8_t, kSize> key) {
  StartHmacHalf(key, 0x36, inner_);
  StartHmacHalf(key, 0x5c, outer_);
}

HmacSha256::~HmacSha256() {
  Wipe(&inner_, sizeof inner_);
  Wipe(&outer_, sizeof outer_);
}

void HmacSha256::Compute(std::initializer_list<ByteView> parts,
                         std::span<uint8_t, kSize> tag) const {
  SHA256_CTX state = inner_;
  for (const ByteView part : parts) SHA256_Update(&state, part.data(), part.size());
  SHA256_Final(tag.data(), &state);
  state = outer_;
  SHA256_Update(&state, tag.data(), tag.size());
  SHA256_Final(tag.data(), &state);
  Wipe(&state, sizeof state);
}

}  // namespace stampede
