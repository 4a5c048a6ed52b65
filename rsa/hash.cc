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
[[gnu::always_inline]] inline void Consume(ByteView mask, std::span<uint8_t>& data) {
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

// SHA-256 on whole blocks, for the paddings. On their short messages, OpenSSL's buffering costs
// half as much as its compression.
class ShortSha256 {
 public:
  static constexpr size_t kBlock = SHA256_CBLOCK, kTrailer = 9;

  // Pads the message of `size` bytes at the start of zeroed blocks, and returns their size.
  static size_t Pad(uint8_t* blocks, size_t size) {
    const size_t padded = (size + kTrailer + kBlock - 1) / kBlock * kBlock;
    blocks[size] = 0x80;
    const uint64_t bits = htobe64(8 * size);
    std::memcpy(blocks + padded - sizeof bits, &bits, sizeof bits);
    return padded;
  }

  void Start() { std::memcpy(state_.h, Fresh().h, sizeof state_.h); }
  void Absorb(const uint8_t* block) { SHA256_Transform(&state_, block); }
  ByteView Finish() {
    for (SHA_LONG& word : state_.h) word = htobe32(word);
    return {reinterpret_cast<const uint8_t*>(state_.h), sizeof state_.h};
  }

 private:
  static const SHA256_CTX& Fresh() {
    static const SHA256_CTX kFresh = [] {
      SHA256_CTX state;
      SHA256_Init(&state);
      return state;
    }();
    return kFresh;
  }

  SHA256_CTX state_;
};

void Sha256Digest(std::initializer_list<ByteView> parts, DigestBuffer& buffer) {
  std::array<uint8_t, 4 * ShortSha256::kBlock> blocks = {};
  size_t size = 0;
  for (const ByteView part : parts) size += part.size();
  if (size + ShortSha256::kTrailer > blocks.size()) {
    return DigestWith<SHA256_CTX, SHA256_Init, SHA256_Update, SHA256_Final>(parts, buffer);
  }
  uint8_t* end = blocks.data();
  for (const ByteView part : parts) end = std::ranges::copy(part, end).out;
  const size_t padded = ShortSha256::Pad(blocks.data(), size);
  ShortSha256 hash;
  hash.Start();
  for (size_t i = 0; i < padded; i += ShortSha256::kBlock) hash.Absorb(&blocks[i]);
  std::ranges::copy(hash.Finish(), buffer.begin());
  Wipe(&hash, sizeof hash);
  Wipe(blocks.data(), padded);
}

// The usual case, where the seed and the counter fit one block. Several blocks are made ready and
// then compressed back to back, so that the processor overlaps them.
void XorWithMgf1Sha256(std::span<const uint8_t, SHA256_DIGEST_LENGTH> seed,
                       std::span<uint8_t> data) {
  constexpr size_t kTogether = 8;
  alignas(64) uint8_t blocks[kTogether][ShortSha256::kBlock];
  ShortSha256 hashes[kTogether];
  for (uint32_t counter = 0; !data.empty();) {
    const size_t count = std::min(kTogether, (data.size() + seed.size() - 1) / seed.size());
    for (size_t i = 0; i < count; ++i) {
      const uint32_t big_endian = htobe32(counter++);
      std::memcpy(blocks[i], seed.data(), seed.size());
      std::memset(blocks[i] + seed.size(), 0, ShortSha256::kBlock - seed.size());
      std::memcpy(blocks[i] + seed.size(), &big_endian, sizeof big_endian);
      ShortSha256::Pad(blocks[i], seed.size() + sizeof big_endian);
      hashes[i].Start();
    }
    for (size_t i = 0; i < count; ++i) hashes[i].Absorb(blocks[i]);
    for (size_t i = 0; i < count; ++i) Consume(hashes[i].Finish(), data);
  }
  Wipe(blocks, sizeof blocks);
  Wipe(hashes, sizeof hashes);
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
      Sha256Digest(parts, buffer);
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
