#include "server/frontends/grpc/descriptions.h"

#include <algorithm>
#include <utility>

#include "keystore/file_name.h"
#include "proto/version.h"
#include "proto/wire_limits.h"
#include "server/core/errors.h"
#include "server/frontends/grpc/key_description.h"

namespace stampede {
namespace {

constexpr uint32_t kDefaultPageSize = 100;
constexpr uint32_t kMaxPageSize = 1000;
// Leaves room for the token and for every key's tag and length.
constexpr size_t kMaxPageBytes = kMaxReplyBytes - 2 * kMaxKeyNameSize - 5 * kMaxPageSize;

v1::Key ToWire(const StoredKey& stored, const Dispatcher& dispatcher) {
  v1::Key key = stampede::ToWire(stored);
  for (int i = 0; i < key.versions_size(); ++i) {
    if (const StoredVersion& version = stored.versions[i]; !version.retired()) {
      key.mutable_versions(i)->set_max_queue_items(
          dispatcher.BlocksThatFill(version.key->size_class()));
    }
  }
  return key;
}

}  // namespace

absl::Status Describe(const Inquiry& inquiry, const v1::GetKeyRequest& request,
                      v1::GetKeyResponse& response) {
  absl::Status status = inquiry.gate.Require(inquiry.caller, Permission::kGet, request.key());
  if (!status.ok()) return status;
  const absl::StatusOr<const StoredKey*> key = inquiry.keys.Find(request.key());
  if (key.ok()) *response.mutable_key() = ToWire(**key, inquiry.dispatcher);
  return key.status();
}

absl::Status Describe(const Inquiry& inquiry, const v1::ListKeysRequest& request,
                      v1::ListKeysResponse& response) {
  if (!request.page_token().empty() && !CheckKeyName(request.page_token()).ok()) {
    return Error(reason::kInvalidPageToken, "page_token ", Quoted(request.page_token()),
                 " is not a next_page_token");
  }
  const int page_size =
      request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxPageSize);
  const std::span<const StoredKey> all = inquiry.keys.snapshot().keys();
  const auto first = std::ranges::upper_bound(all, request.page_token(), {}, &StoredKey::name);
  size_t bytes = 0;
  for (const StoredKey& stored : std::span(first, all.end())) {
    if (!inquiry.caller.grants->Allows(Permission::kGet, stored.name)) continue;
    v1::Key key = ToWire(stored, inquiry.dispatcher);
    bytes += key.ByteSizeLong();
    if (response.keys_size() == page_size || (bytes > kMaxPageBytes && response.keys_size() > 0)) {
      response.set_next_page_token(response.keys().rbegin()->name());
      break;
    }
    *response.add_keys() = std::move(key);
  }
  return absl::OkStatus();
}

absl::Status Describe(const Inquiry& inquiry, const v1::GetServerInfoRequest& /*request*/,
                      v1::GetServerInfoResponse& response) {
  if (absl::Status status = inquiry.gate.RequireAnyRule(inquiry.caller); !status.ok())
    return status;
  response.set_version(kVersion);
  for (int index = 1; index <= inquiry.engines.size(); ++index) {  // The GPUs, then the CPU.
    const EngineInfo& engine = inquiry.engines[index % inquiry.engines.size()].info();
    v1::EngineInfo& entry = *response.add_engines();
    entry.set_kind(engine.kind);
    entry.set_device(engine.device);
    entry.set_arithmetic(engine.arithmetic);
  }
  v1::Limits& limits = *response.mutable_limits();
  limits.set_max_batch_items(kMaxBatchItems);
  limits.set_max_request_bytes(kMaxRequestBytes);
  limits.set_max_reply_bytes(kMaxReplyBytes);
  limits.set_max_message_bytes(kMaxMessageBytes);
  limits.set_max_queue_items(inquiry.dispatcher.BlocksThatFill(SizeClass::kRsa2048));
  return absl::OkStatus();
}

}  // namespace stampede
