#include "client/load/workload.h"

#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <future>
#include <span>
#include <type_traits>
#include <utility>

#include "absl/log/check.h"
#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "client/wire.h"
#include "rsa/public_key_encoding.h"

namespace stampede {
namespace {

using Item = Workload::Item;

// The pool is the largest of these. Each item to decrypt costs an encryption at the start.
constexpr size_t kMinItems = 8192;
constexpr size_t kMinItemsPerKey = 8;
constexpr size_t kMinRequests = 8;

constexpr size_t kPlaintextSize = 32;  // A wrapped AES-256 key.

std::string RandomMessage(const Scheme& scheme, const LoadKey& key) {
  const bool blind = scheme.operation == Purpose::kBlindSign;
  Bytes message(kPlaintextSize);
  if (scheme.operation == Purpose::kSign && scheme.hash) message.resize(DigestSize(*scheme.hash));
  if (blind) message.resize((std::clamp(key.bits, kMinModulusBits, kMaxModulusBits) + 7) / 8);
  CHECK_EQ(RAND_bytes(message.data(), message.size()), 1);
  if (blind) message.front() = 0;  // So it is below the modulus.
  return std::string(AsText(message));
}

// Grouped by key.
std::vector<Item> RandomItems(const LoadPlan& plan) {
  const size_t least = std::max(kMinItems, kMinItemsPerKey * plan.keys.size());
  const size_t requests = std::max(kMinRequests, (least + plan.batch - 1) / plan.batch);
  std::vector<Item> items(requests * plan.batch);
  for (size_t i = 0; i < items.size(); ++i) {
    items[i].key = &plan.keys[i * plan.keys.size() / items.size()];
    items[i].message = RandomMessage(plan.scheme, *items[i].key);
  }
  return items;
}

absl::StatusOr<PublicOperation> OperationOf(const LoadKey& key, const Scheme& scheme) {
  const absl::StatusOr<PublicKey> public_key = FromSubjectPublicKeyInfo(AsBytes(key.public_key));
  if (public_key.ok()) return PublicOperation(*public_key, scheme);
  return absl::InvalidArgumentError(
      absl::StrCat("the public key of ", key.name, " is bad: ", public_key.status().message()));
}

absl::Status Encrypt(const Scheme& scheme, std::span<Item> items) {
  for (auto item = items.begin(); item != items.end();) {
    const LoadKey* key = item->key;
    absl::StatusOr<PublicOperation> operation = OperationOf(*key, scheme);
    if (!operation.ok()) return operation.status();
    for (; item != items.end() && item->key == key; ++item) {
      item->ciphertext = AsText(operation->Encrypt(AsBytes(item->message)));
    }
  }
  return absl::OkStatus();
}

absl::Status EncryptInParallel(const LoadPlan& plan, std::span<Item> items) {
  const size_t share = (items.size() + plan.threads - 1) / plan.threads;
  std::vector<std::future<absl::Status>> parts;
  for (size_t first = 0; first < items.size(); first += share) {
    parts.push_back(std::async(std::launch::async, Encrypt, plan.scheme,
                               items.subspan(first, std::min(share, items.size() - first))));
  }
  absl::Status status;
  for (auto& part : parts) status.Update(part.get());
  return status;
}

void SetInput(const Item& item, v1::SignRequest& request) { request.set_digest(item.message); }
void SetInput(const Item& item, v1::DecryptRequest& request) {
  request.set_ciphertext(item.ciphertext);
}
void SetInput(const Item& item, v1::BlindSignRequest& request) {
  request.set_blinded_message(item.message);
}

// One item makes a request for the single RPC.
template <class BatchRequest>
std::string Serialize(const Scheme& scheme, std::span<const Item> items) {
  BatchRequest batch;
  for (const Item& item : items) {
    auto& request = *batch.add_requests();
    request.set_key(item.key->name);
    request.set_key_version(item.key->version);
    if constexpr (!std::is_same_v<BatchRequest, v1::BatchBlindSignRequest>) {
      if (scheme.padding) request.set_padding(ToProto(*scheme.padding));
      if (scheme.hash) request.set_hash(ToProto(*scheme.hash));
    }
    SetInput(item, request);
  }
  return items.size() == 1 ? batch.requests(0).SerializeAsString() : batch.SerializeAsString();
}

struct Rpc {
  const char* name;
  std::string (*serialize)(const Scheme&, std::span<const Item>);
};
constexpr std::array<Rpc, kAllPurposes.size()> kRpcByPurpose = {{
    {"Sign", Serialize<v1::BatchSignRequest>},
    {"Decrypt", Serialize<v1::BatchDecryptRequest>},
    {"BlindSign", Serialize<v1::BatchBlindSignRequest>},
}};

}  // namespace

absl::StatusOr<Workload> Workload::Create(const LoadPlan& plan) {
  std::vector<Item> items = RandomItems(plan);
  if (plan.scheme.operation == Purpose::kDecrypt) {
    if (absl::Status status = EncryptInParallel(plan, items); !status.ok()) return status;
  }
  std::ranges::shuffle(items, absl::InsecureBitGen());
  return Workload(plan, std::move(items));
}

Workload::Workload(const LoadPlan& plan, std::vector<Item> items)
    : plan_(&plan), items_(std::move(items)) {
  const auto [name, serialize] = kRpcByPurpose[static_cast<size_t>(plan.scheme.operation)];
  method_ = absl::StrCat("/stampede.v1.SignerService/", plan.batch > 1 ? "Batch" : "", name);
  for (size_t first = 0; first < items_.size(); first += plan.batch) {
    const grpc::Slice bytes(serialize(plan.scheme, std::span(items_).subspan(first, plan.batch)));
    requests_.emplace_back(&bytes, 1);
  }
}

absl::Status Workload::Verify(const Sample& sample) const {
  const Item& item = items_[sample.request * plan_->batch + sample.position];
  const auto wrong = [&](std::string_view what) {
    return absl::DataLossError(absl::StrCat("the server returned a wrong ", what, " for key ",
                                            item.key->name, ", in item ", sample.position,
                                            " of a call"));
  };
  if (sample.key_version != item.key->version) return wrong("key version");
  if (plan_->scheme.operation == Purpose::kDecrypt) {
    return sample.output == item.message ? absl::OkStatus() : wrong("plaintext");
  }
  absl::StatusOr<PublicOperation> operation = OperationOf(*item.key, plan_->scheme);
  if (!operation.ok()) return operation.status();
  const size_t salt_length = item.message.size();
  return operation->Verify(AsBytes(item.message), AsBytes(sample.output), salt_length)
             ? absl::OkStatus()
             : wrong("signature");
}

}  // namespace stampede
