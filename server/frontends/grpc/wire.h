#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "rsa/hash.h"
#include "rsa/padding.h"
#include "server/core/items.h"

// The messages of the operations, read and written in place. Generated messages would
// allocate for every item, parse two million empty items before any limit applied, fail a whole
// batch for one bad string, and leave plaintexts in freed memory. Errors are for the caller.
namespace stampede {

enum class Shape : uint8_t { kSingle, kBatch };

// Gives 1 to kMaxBatchItems items, which view `message`, and a result for each. That of an item
// which cannot be decoded has failed. An error is the envelope's. Unknown fields are skipped.
template <class Item>
absl::Status DecodeRequest(Shape shape, ByteView message, PerItem<Item>& items,
                           PerItem<ItemResult>& results);
// For a call that ended with no message.
absl::Status MissingRequest(Shape shape);

// From results whose items have yet to run. Fails if it is past kMaxReplyBytes.
absl::StatusOr<size_t> MaxReplySize(std::span<const ItemResult> results);
// Every operation's response has the same form. A single call fails with its item.
absl::Status EncodeReply(Shape shape, std::span<const ItemResult> results, SecretBytes& reply);

}  // namespace stampede
