#include <openssl/rand.h>

#include <deque>
#include <memory>
#include <vector>

#include "absl/log/check.h"
#include "server/core/operations.h"
#include "server/core/public_key_use.h"
#include "server/frontends/vault/call.h"

namespace stampede::vault {
namespace {

// How an item is to be encrypted.
struct Wrapping {
  Wrapping(Fields& fields, std::string_view padding_field)
      : key_version(fields.KeyVersion()), padding(fields.EncryptionPadding(padding_field)) {}

  absl::Status Write(PublicKeyUse& use, ByteView plaintext, JsonWriter& reply) const {
    const auto ciphertext = use.Encrypt(key_version, padding, plaintext);
    if (!ciphertext.ok()) return ciphertext.status();
    reply.Base64("ciphertext", ciphertext->bytes, ciphertext->key_version);
    reply.Number("key_version", ciphertext->key_version);
    return absl::OkStatus();
  }

  uint32_t key_version;
  Padding padding;
};

void RefuseAssociatedData(Fields& fields) {
  if (!fields.Text("associated_data").empty()) fields.Refuse("RSA cannot bind associated_data");
}

class EncryptCall final : public PublicCall {
 public:
  using PublicCall::PublicCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> inputs) override {
    ShowFailuresInStatus(request);
    if (!request.status().ok()) return Reject(request.status());
    InformLater(inputs.size(), [this, inputs](const KeySet& keys, const StoredKey& key) {
      PublicKeyUse use(keys, key);
      return WriteItems(inputs.size(), [&](size_t i) {
        Fields fields(inputs[i]);
        fields.Require("plaintext");
        RefuseAssociatedData(fields);
        const SecretBytes plaintext = fields.Base64("plaintext");
        const Wrapping wrapping(fields, "padding_scheme");
        absl::Status status = CheckCallerWaits(target());
        status.Update(fields.status());
        return status.ok() ? wrapping.Write(use, plaintext, reply) : status;
      });
    });
  }
};

class DataKeyCall final : public PublicCall {
 public:
  using PublicCall::PublicCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> /*inputs*/) override {
    const std::string& kind = target().detail;
    if (kind != "plaintext" && kind != "wrapped")
      request.Refuse("a data key is plaintext or wrapped");
    const int64_t bits = request.Number("bits").value_or(256);
    if (bits != 128 && bits != 256 && bits != 512) request.Refuse("bits must be 128, 256 or 512");
    const Wrapping wrapping(request, "padding_scheme");
    if (!request.status().ok()) return Reject(request.status());
    InformLater(1, [this, bits, wrapping](const KeySet& keys, const StoredKey& key) {
      SecretBytes secret(bits / 8);
      CHECK_EQ(RAND_priv_bytes(secret.data(), static_cast<int>(secret.size())), 1);
      PublicKeyUse use(keys, key);
      OpenData(reply);
      absl::Status status = wrapping.Write(use, secret, reply);
      if (target().detail == "plaintext") reply.Base64("plaintext", secret);
      CloseData(reply);
      return status;
    });
  }
};

// The half that decrypt and rewrap share.
class CiphertextCall : public PrivateCall<DecryptOperation> {
 public:
  using PrivateCall::PrivateCall;

 protected:
  void Add(Fields& fields, std::string_view padding_field) {
    RefuseAssociatedData(fields);
    auto [key_version, ciphertext] = fields.Prefixed("ciphertext");
    DecryptItem& item = items.emplace_back();
    item.key = target().key;
    item.key_version = key_version;
    item.ciphertext = ciphertexts_.emplace_back(std::move(ciphertext));
    item.padding = fields.EncryptionPadding(padding_field);
    if (item.padding == Padding::kOaep) item.hash = Hash::kSha256;
    results.push_back({.status = fields.status()});
  }

 private:
  std::deque<SecretBytes> ciphertexts_;
};

class DecryptCall final : public CiphertextCall {
 public:
  using CiphertextCall::CiphertextCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> inputs) override {
    ShowFailuresInStatus(request);
    if (!request.status().ok()) return Reject(request.status());
    for (const boost::json::value& input : inputs) {
      Fields fields(input);
      Add(fields, "padding_scheme");
    }
    signer().Submit(*this, request_bytes());
  }

  absl::Status WriteReply(std::span<const ItemResult> plaintexts) override {
    return WriteItems(plaintexts.size(), [&](size_t i) {
      reply.Base64("plaintext", plaintexts[i].status.ok() ? plaintexts[i].output : ByteView());
      return plaintexts[i].status;
    });
  }
};

// Decrypts on the engines, and then encrypts in the background.
class RewrapCall final : public CiphertextCall {
 public:
  using CiphertextCall::CiphertextCall;

 private:
  void OnRequest(Fields& /*request*/, std::span<const boost::json::value> inputs) override {
    for (const boost::json::value& input : inputs) {
      Fields fields(input);
      wrappings_.emplace_back(fields, "encrypt_padding_scheme");
      Add(fields, "decrypt_padding_scheme");
    }
    signer().Submit(*this, request_bytes());
  }

  absl::Status WriteReply(std::span<const ItemResult> decrypted) override {
    kept_keys_ = keys();
    for (const ItemResult& result : decrypted) {
      if (result.status.ok()) {
        plaintexts_.emplace_back(SecretBytes(result.output.begin(), result.output.end()));
      } else {
        plaintexts_.emplace_back(result.status);
      }
    }
    return absl::OkStatus();
  }

  void Finish(const absl::Status& status) override {
    if (!status.ok()) return CiphertextCall::Finish(status);
    target().in_background([this] { CiphertextCall::Finish(EncryptAll()); });
  }

  absl::Status EncryptAll() {
    const auto keys = std::move(kept_keys_);
    const auto plaintexts = std::move(plaintexts_);
    std::optional<PublicKeyUse> use;
    return WriteItems(plaintexts.size(), [&](size_t i) {
      absl::Status status = CheckCallerWaits(target());
      status.Update(plaintexts[i].status());
      if (!status.ok()) return status;
      if (!use) use.emplace(*keys, *keys->Find(target().key).value());  // It has just decrypted.
      return wrappings_[i].Write(*use, *plaintexts[i], reply);
    });
  }

  std::vector<Wrapping> wrappings_;
  std::vector<absl::StatusOr<SecretBytes>> plaintexts_;
  std::shared_ptr<const KeySet> kept_keys_;
};

}  // namespace

void Encrypt(Target target) { Begin<EncryptCall, Method::kEncrypt>(std::move(target)); }
void MakeDataKey(Target target) { Begin<DataKeyCall, Method::kEncrypt>(std::move(target)); }
void Decrypt(Target target) { Begin<DecryptCall, Method::kDecrypt>(std::move(target)); }
void Rewrap(Target target) { Begin<RewrapCall, Method::kDecrypt>(std::move(target)); }

}  // namespace stampede::vault
