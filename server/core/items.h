#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "base/secret_bytes.h"
#include "rsa/hash.h"
#include "rsa/padding.h"

// What a front end gives the core, unchecked and as views of the request's bytes, and gets back.
namespace stampede {

// One T for each item of a call. A single call's needs no allocation.
template <class T>
using PerItem = absl::InlinedVector<T, 1>;

struct KeyChoice {
  std::string_view key;
  uint32_t key_version = 0;  // 0 for the primary.
  std::string_view kid;      // Empty for any.
};

struct SignItem : KeyChoice {
  std::optional<Padding> padding;
  std::optional<Hash> hash;
  enum class Input : uint8_t { kUnset, kDigest, kMessage } input_case = Input::kUnset;
  bool longest_salt = false;  // That fits the key, in place of `salt_length`.
  ByteView input;
  std::optional<uint32_t> salt_length;
};

// A PSS salt may have any length, unless `salt_length` gives one.
struct VerifyItem : SignItem {
  ByteView signature;
};

struct EncryptionChoice : KeyChoice {
  std::optional<Padding> padding;
  std::optional<Hash> hash;
  std::optional<Hash> mgf1_hash;
  ByteView label;
};

struct EncryptItem : EncryptionChoice {
  ByteView plaintext;
};

struct DecryptItem : EncryptionChoice {
  ByteView ciphertext;
};

struct RewrapItem : DecryptItem {
  EncryptionChoice to;  // Of the same key.
};

struct BlindSignItem : KeyChoice {
  ByteView blinded_message;
};

struct ItemResult {
  absl::Status status;  // Made by Error. The rest counts only if it is OK.
  uint32_t key_version = 0;
  uint32_t max_output_size = 0;  // Known before the item runs.
  ByteView output;
};

}  // namespace stampede
