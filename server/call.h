#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "base/prefetch.h"
#include "batching/job.h"
#include "proto/wire_limits.h"
#include "server/audit/key_tally.h"
#include "server/authorizer.h"
#include "server/errors.h"
#include "server/key_resolver.h"
#include "server/key_set.h"
#include "server/tally.h"
#include "server/wire.h"

namespace stampede {

enum class Shape : uint8_t { kSingle, kBatch };

// One call's way from its request's bytes to a job, and from the finished job to its reply's bytes,
// for any of the operations in operations.h. Per item it takes no lock, touches nothing shared and,
// unless the item fails, does not allocate. Errors are for the caller. Thread-compatible.
template <class Operation>
class Call {
 public:
  // `grants` outlive it.
  Call(Shape shape, std::shared_ptr<const KeySet> keys, const Grants& grants)
      : shape_(shape), keys_(std::move(keys)), authorizer_(grants, Operation::kPermission) {}

  // Decodes, authorizes, checks and pads. Adds a block to `job` for each good item, so possibly
  // none. An error fails the whole call. `request` and `job` last until Reply has returned.
  absl::Status Prepare(ByteView request, Job& job) {
    PerItem<ByteView> requests;
    if (shape_ == Shape::kSingle) {
      requests.push_back(request);
    } else if (absl::Status status = SplitBatch(request, requests); !status.ok()) {
      return status;
    }
    items_.resize(requests.size());
    results_.resize(requests.size());

    KeyResolver resolver(*keys_, Operation::kPurpose);
    int blocks = 0;
    size_t block_bytes = 0, reply_bytes = 0;
    for (size_t i = 0; i < items_.size(); ++i) {
      const absl::StatusOr<size_t> output_size = Check(requests[i], resolver, items_[i]);
      if (!output_size.ok()) {
        results_[i].status = output_size.status();
        if (shape_ == Shape::kBatch) reply_bytes += BatchedSize(output_size.status());
        continue;
      }
      results_[i].key_version = items_[i].key.number;
      ++blocks;
      block_bytes += items_[i].key.size();
      // An error that comes later is shorter than the least such bound, of 126 bytes.
      reply_bytes += BatchedSize(*output_size, results_[i].key_version);
    }
    if (reply_bytes > kMaxReplyBytes) {
      return Error(reason::kReplyTooLarge, "the reply to these requests could have ", reply_bytes,
                   " bytes; the limit is ", kMaxReplyBytes, ", so send fewer in a batch");
    }

    reply_bound_ = reply_bytes;
    job.Reserve(blocks, block_bytes);
    for (size_t i = 0; i < items_.size(); ++i) {
      if (!results_[i].status.ok()) continue;
      items_[i].block = &job.Add(*items_[i].key.handle);
      operation_.Pad(items_[i].fields, items_[i].key, *items_[i].block);
    }
    return absl::OkStatus();
  }

  // Unpads and encodes, once the job has run, and counts the items. Fails only with a single call's
  // one item.
  absl::StatusOr<SecretBytes> Reply(Tally& tally) {
    for (size_t i = 0; i < items_.size(); ++i) {
      if (const size_t ahead = i + kPrefetchDistance;
          ahead < items_.size() && items_[ahead].block != nullptr) {
        PrefetchForWriting(items_[ahead].block->output());
      }
      const Block* block = items_[i].block;
      if (block != nullptr) Unpad(items_[i], results_[i]);
      tally.Add(block != nullptr ? std::optional(block->engine) : std::nullopt,
                results_[i].status.code());
    }
    if (shape_ == Shape::kBatch) return EncodeBatchResponse(results_);
    if (!results_[0].status.ok()) return results_[0].status;
    return EncodeResponse(results_[0]);
  }

  // The items that named a key of the set, by key. `replied` says whether Reply gave their results,
  // or the whole call failed.
  PerItem<KeyTally> TallyByKey(bool replied) const {
    PerItem<KeyTally> tallies;
    const StoredKey* last = nullptr;
    for (size_t i = 0; i < items_.size(); ++i) {
      const StoredKey* key = items_[i].key.stored;
      if (key == nullptr) continue;
      if (std::exchange(last, key) != key) {
        if (!tallies.empty()) tallies.reserve(items_.size());
        tallies.push_back({.key = items_[i].fields.key});  // The same name, and in the cache.
      }
      ++(replied && results_[i].status.ok() ? tallies.back().ok : tallies.back().failed);
    }
    return tallies;
  }

  const Denials& denials() const { return authorizer_.denials(); }
  // In items. 0 if the envelope was refused.
  int size() const { return static_cast<int>(items_.size()); }
  // The most bytes that the reply can have, once Prepare has succeeded.
  size_t reply_bound() const { return reply_bound_; }

 private:
  struct Item {
    Operation::Fields fields;
    ResolvedKey key;
    const Block* block = nullptr;  // Null if the item was refused.
  };

  // Gives the most that the item's output can measure.
  absl::StatusOr<size_t> Check(ByteView request, KeyResolver& resolver, Item& item) {
    if (absl::Status status = Decode(request, item.fields); !status.ok()) return status;
    if (absl::Status status = authorizer_.Check(item.fields.key); !status.ok()) return status;
    if (absl::Status status = operation_.CheckFields(item.fields); !status.ok()) return status;
    if (absl::Status status = resolver.Resolve(item.fields, item.key); !status.ok()) return status;
    return operation_.CheckKey(item.fields, item.key);
  }

  void Unpad(const Item& item, ItemResult& result) {
    if (!item.block->verified) {
      result.status =
          Error(reason::kCheckFailed, "the result failed its check twice, and is withheld");
    } else if (const absl::StatusOr<ByteView> output = operation_.Unpad(item.fields, *item.block);
               output.ok()) {
      result.output = *output;
    } else {
      result.status = output.status();
    }
  }

  const Shape shape_;
  const std::shared_ptr<const KeySet> keys_;
  Authorizer authorizer_;
  Operation operation_;
  PerItem<Item> items_;
  PerItem<ItemResult> results_;
  size_t reply_bound_ = 0;
};

}  // namespace stampede
