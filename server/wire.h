#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "base/secret_bytes.h"
#include "rsa/hash.h"
#include "rsa/padding.h"

// The messages of the private operations, read and written in place. Generated messages would
// allocate for every item, parse two million empty items before any limit applied, fail a whole
// batch for one bad string, and leave plaintexts in freed memory.
namespace stampede {

// One T for each item of a call. A single call's needs no allocation.
template <class T>
using PerItem = absl::InlinedVector<T, 1>;

// The requests' fields as signer.proto names them, unvalidated, as views of the caller's bytes.
struct KeyFields {
  std::string_view key;
  uint32_t key_version = 0;
  std::string_view kid;
};

struct SignFields : KeyFields {
  int padding = 0;
  int hash = 0;
  enum class Input : uint8_t { kUnset, kDigest, kMessage } input_case = Input::kUnset;
  ByteView input;
  std::optional<uint32_t> salt_length;
};

struct DecryptFields : KeyFields {
  int padding = 0;
  int hash = 0;
  int mgf1_hash = 0;
  ByteView ciphertext;
  ByteView label;
};

struct BlindSignFields : KeyFields {
  ByteView blinded_message;
};

// MALFORMED_REQUEST unless `message` is well formed. Unknown fields are skipped.
absl::Status Decode(ByteView message, SignFields& fields);
absl::Status Decode(ByteView message, DecryptFields& fields);
absl::Status Decode(ByteView message, BlindSignFields& fields);
// Finds the 1 to kMaxBatchItems requests in a batch's envelope.
absl::Status SplitBatch(ByteView message, PerItem<ByteView>& requests);
// SplitBatch's error for a count outside that range.
absl::Status BadBatchSize(int count);
// How many SplitBatch would find, without allocating. 0 if it would fail.
int CountBatch(ByteView message);

// The numbers of signer.proto's enums. 0, which is UNSPECIFIED, and unknown numbers give nullopt.
std::optional<Padding> PaddingFromWire(int number);
std::optional<Hash> HashFromWire(int number);
int ToWire(Padding padding);
int ToWire(Hash hash);

// Every operation's response has this shape.
struct ItemResult {
  absl::Status status;  // Made by Error. The rest counts only if it is OK.
  ByteView output;
  uint32_t key_version = 0;
};

// What an item adds to a batch's reply.
size_t BatchedSize(size_t output_size, uint32_t key_version);
size_t BatchedSize(const absl::Status& error);

// `result` is OK.
SecretBytes EncodeResponse(const ItemResult& result);
SecretBytes EncodeBatchResponse(std::span<const ItemResult> results);

}  // namespace stampede
