#include "rsa/encryption_padding.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>

#include "absl/log/check.h"
#include "rsa/constant_time.h"

namespace stampede {
namespace {

// 00 02, at least eight bytes that are not zero, and 00.
constexpr size_t kMinPkcs1v15Padding = 11;

// What a bad PKCS#1 v1.5 padding decrypts to: a pseudorandom function of d and the ciphertext.
class Substitute {
 public:
  Substitute(const PrivateKey& key, ByteView ciphertext) {
    // d is hashed as stored, at the modulus's length, so that every implementation that holds the
    // same key file gives the same substitute.
    static constexpr std::array<uint8_t, kMaxModulusSize> kZeros = {};
    const ByteView d = key.ExposeSecretNumbers().d;
    const size_t block_size = key.public_key().size();
    DigestBuffer buffer;
    const auto secret = std::span(buffer).first<HmacSha256::kSize>();
    Digest(Hash::kSha256, {ByteView(kZeros).first(block_size - d.size()), d}, buffer);
    HmacSha256(secret).Compute({ciphertext}, secret);
    const HmacSha256 derivation_key(secret);
    Wipe(buffer.data(), buffer.size());

    // The size is the last of 128 candidates that fits. They borrow the space of the bytes.
    constexpr size_t kCandidatesSize = 256;
    Derive(derivation_key, "length", kCandidatesSize);
    const size_t limit = block_size - kMinPkcs1v15Padding + 1;
    const size_t low_bits = std::bit_ceil(limit + 1) - 1;
    for (size_t i = 0; i < kCandidatesSize; i += 2) {
      const size_t candidate = (block_[i] << 8 | block_[i + 1]) & low_bits;
      size_ = Mask::Less(candidate, limit).Select(candidate, size_);
    }
    Derive(derivation_key, "message", block_size);
  }
  ~Substitute() { Wipe(this, sizeof *this); }

  // The plaintext is the last size() bytes of a block of the modulus's length.
  uint8_t operator[](size_t i) const { return block_[i]; }
  size_t size() const { return size_; }

 private:
  // Fills the first `size` bytes of block_, and may write up to the next multiple of 32.
  void Derive(const HmacSha256& key, std::string_view label, size_t size) {
    static_assert(kMaxModulusSize % HmacSha256::kSize == 0);
    for (uint16_t i = 0; i * HmacSha256::kSize < size; ++i) {
      key.Compute({BigEndian(i), AsBytes(label), BigEndian(static_cast<uint16_t>(8 * size))},
                  std::span(block_).subspan(i * HmacSha256::kSize).first<HmacSha256::kSize>());
    }
  }

  std::array<uint8_t, kMaxModulusSize> block_;
  size_t size_ = 0;
};

// Going backwards, the last value seen that is not zero is the first. With none, both stay 0.
struct FirstNonZero {
  void See(uint64_t candidate, size_t bytes_after) {
    const Mask zero = Mask::IsZero(candidate);
    value = zero.Select(value, candidate);
    after = zero.Select(after, bytes_after);
  }

  uint64_t value = 0;
  size_t after = 0;  // How many bytes follow it.
};

// Finds the word first, and then the byte within it.
FirstNonZero FindFirstNonZeroByte(ByteView bytes) {
  FirstNonZero word, byte;
  uint64_t big_endian = 0;
  size_t after = 0;
  for (; bytes.size() >= sizeof big_endian; after += sizeof big_endian) {
    std::memcpy(&big_endian, bytes.last<sizeof big_endian>().data(), sizeof big_endian);
    word.See(be64toh(big_endian), after);
    bytes = bytes.first(bytes.size() - sizeof big_endian);
  }
  for (size_t i = 0; i < sizeof big_endian; ++i) {
    byte.See(word.value >> (8 * i) & 0xff, word.after + i);
  }
  for (size_t i = 0; i < bytes.size(); ++i) byte.See(bytes[bytes.size() - 1 - i], after + i);
  return byte;
}

// Nearly every label is empty.
ByteView HashOfLabel(const OaepParameters& parameters, DigestBuffer& buffer) {
  static const auto kOfNothing = [] {
    std::array<DigestBuffer, kAllHashes.size()> digests = {};
    for (const Hash hash : kAllHashes) Digest(hash, ByteView(), digests[static_cast<int>(hash)]);
    return digests;
  }();
  if (!parameters.label.empty()) return Digest(parameters.hash, parameters.label, buffer);
  return ByteView(kOfNothing[static_cast<int>(parameters.hash)]).first(DigestSize(parameters.hash));
}

}  // namespace

// block = 00, masked seed, masked (label's hash, 00...00 01 message)
OaepResult DecodeOaep(const OaepParameters& parameters, std::span<uint8_t> block) {
  const size_t digest_size = DigestSize(parameters.hash);
  CHECK_GE(block.size(), 2 * digest_size + 2);
  const std::span<uint8_t> seed = block.subspan(1, digest_size);
  const std::span<uint8_t> data = block.subspan(1 + digest_size);
  XorWithMgf1(parameters.mgf1_hash, data, seed);
  XorWithMgf1(parameters.mgf1_hash, seed, data);

  DigestBuffer buffer;
  const ByteView label_hash = HashOfLabel(parameters, buffer);

  const auto [separator, message_size] = FindFirstNonZeroByte(data.subspan(digest_size));
  const Mask good = Mask::IsZero(block[0]) & Mask::Equal(data.first(digest_size), label_hash) &
                    Mask::Equal(separator, 1);

  // The reply says whether the padding was good, though never which part was bad, and has a good
  // message's length.
  return {Declassify(good), block.last(Declassify(good.Select(message_size, 0)))};
}

// block = 00 02, bytes that are not zero, 00 message
ByteView DecodePkcs1v15(const PrivateKey& key, ByteView ciphertext, std::span<uint8_t> block) {
  CHECK_EQ(block.size(), key.public_key().size());
  CHECK_EQ(ciphertext.size(), block.size());
  const Substitute substitute(key, ciphertext);

  // Going backwards, the last zero seen is the first in the block. With none, the size is too long.
  size_t message_size = block.size();
  for (size_t after = 0; after < block.size() - 2; ++after) {
    message_size = Mask::IsZero(block[block.size() - 1 - after]).Select(after, message_size);
  }
  const Mask good = Mask::IsZero(block[0]) & Mask::Equal(block[1], 2) &
                    ~Mask::Less(block.size() - kMinPkcs1v15Padding, message_size);

  for (size_t i = 0; i < block.size(); ++i) block[i] = good.Select(block[i], substitute[i]);
  // The reply has this length, and a substitute's length could as well be a message's.
  return block.last(Declassify(good.Select(message_size, substitute.size())));
}

}  // namespace stampede
