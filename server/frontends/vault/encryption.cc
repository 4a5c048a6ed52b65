#include <openssl/rand.h>

#include "absl/log/check.h"
#include "server/core/operations.h"
#include "server/core/public_operations.h"
#include "server/frontends/vault/call.h"

namespace stampede::vault {
namespace {

void RefuseAssociatedData(Fields& fields) {
  if (!fields.Text("associated_data").empty()) fields.Refuse("RSA cannot bind associated_data");
}

void ReadWrapping(Fields& fields, std::string_view padding_field, EncryptionChoice& choice) {
  choice.key_version = fields.KeyVersion();
  fields.ReadEncryptionScheme(padding_field, choice);
}

void ReadCiphertext(Fields& fields, std::string_view padding_field, DecryptItem& item) {
  RefuseAssociatedData(fields);
  const auto [key_version, ciphertext] = fields.Prefixed("ciphertext");
  item.key_version = key_version;
  item.ciphertext = ciphertext;
  fields.ReadEncryptionScheme(padding_field, item);
}

absl::Status WriteCiphertext(const ItemResult& result, JsonWriter& reply) {
  if (!result.status.ok()) return result.status;
  reply.Base64("ciphertext", result.output, result.key_version);
  reply.Number("key_version", result.key_version);
  return absl::OkStatus();
}

class EncryptCall final : public OperationCall<EncryptOperation> {
 public:
  using OperationCall::OperationCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> inputs) override {
    ShowFailuresInStatus(request);
    SubmitItems(request, inputs, [](Fields& fields, EncryptItem& item) {
      fields.Require("plaintext");
      RefuseAssociatedData(fields);
      item.plaintext = fields.Base64("plaintext");
      ReadWrapping(fields, "padding_scheme", item);
    });
  }

  absl::Status WriteReply(std::span<const ItemResult> all) override {
    return WriteItems(all.size(), [&](size_t i) { return WriteCiphertext(all[i], reply); });
  }
};

class DataKeyCall final : public OperationCall<EncryptOperation> {
 public:
  using OperationCall::OperationCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> inputs) override {
    const std::string& kind = target().detail;
    if (kind != "plaintext" && kind != "wrapped") {
      request.Refuse("a data key is plaintext or wrapped");
    }
    if (is_batch()) request.Refuse("datakey takes no batch_input");
    const int64_t bits = request.Number("bits").value_or(256);
    if (bits != 128 && bits != 256 && bits != 512) request.Refuse("bits must be 128, 256 or 512");
    SubmitItems(request, inputs, [&](Fields& fields, EncryptItem& item) {
      ReadWrapping(fields, "padding_scheme", item);
      secret_.resize(bits / 8);
      CHECK_EQ(RAND_priv_bytes(secret_.data(), static_cast<int>(secret_.size())), 1);
      item.plaintext = secret_;
    });
  }

  absl::Status WriteReply(std::span<const ItemResult> wrapped) override {
    return WriteItems(1, [&](size_t i) {
      if (target().detail == "plaintext") reply.Base64("plaintext", secret_);
      return WriteCiphertext(wrapped[i], reply);
    });
  }

  SecretBytes secret_;
};

class DecryptCall final : public OperationCall<DecryptOperation> {
 public:
  using OperationCall::OperationCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> inputs) override {
    ShowFailuresInStatus(request);
    SubmitItems(request, inputs, [](Fields& fields, DecryptItem& item) {
      ReadCiphertext(fields, "padding_scheme", item);
    });
  }

  absl::Status WriteReply(std::span<const ItemResult> plaintexts) override {
    return WriteItems(plaintexts.size(), [&](size_t i) {
      reply.Base64("plaintext", plaintexts[i].status.ok() ? plaintexts[i].output : ByteView());
      return plaintexts[i].status;
    });
  }
};

class RewrapCall final : public OperationCall<RewrapOperation> {
 public:
  using OperationCall::OperationCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> inputs) override {
    SubmitItems(request, inputs, [](Fields& fields, RewrapItem& item) {
      ReadWrapping(fields, "encrypt_padding_scheme", item.to);
      ReadCiphertext(fields, "decrypt_padding_scheme", item);
    });
  }

  absl::Status WriteReply(std::span<const ItemResult> all) override {
    return WriteItems(all.size(), [&](size_t i) { return WriteCiphertext(all[i], reply); });
  }
};

}  // namespace

void Encrypt(Target target) { Begin<EncryptCall, Method::kEncrypt>(std::move(target)); }
void MakeDataKey(Target target) { Begin<DataKeyCall, Method::kEncrypt>(std::move(target)); }
void Decrypt(Target target) { Begin<DecryptCall, Method::kDecrypt>(std::move(target)); }
void Rewrap(Target target) { Begin<RewrapCall, Method::kDecrypt>(std::move(target)); }

}  // namespace stampede::vault
