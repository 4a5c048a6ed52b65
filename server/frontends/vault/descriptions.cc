#include <algorithm>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "rsa/public_key_encoding.h"
#include "server/frontends/vault/call.h"

namespace stampede::vault {
namespace {

constexpr std::string_view kUnknownTime = "1970-01-01T00:00:00Z";

std::string TypeOf(const StoredVersion& version) {
  return absl::StrCat("rsa-", version.public_key().bits());
}

std::string TypeOf(const StoredKey& key) {
  const StoredVersion* primary = key.FindVersion(key.primary);
  return TypeOf(primary != nullptr ? *primary : key.versions.back());
}

std::string PemOf(const StoredVersion& version) {
  return ToPublicPem(ToSubjectPublicKeyInfo(version.public_key(), version.pss));
}

auto EnabledVersions(const StoredKey& key) {
  return key.versions | std::views::filter(&StoredVersion::enabled);
}

// Vault answers a read of nothing with 404 and no message.
template <class Base>
class Reading : public Base {
 public:
  using Base::Base;

 private:
  Reply Refusal(const absl::Status& error) const final {
    return ReasonOf(error) == reason::kKeyNotFound.name ? ErrorReply(404, "")
                                                        : Base::Refusal(error);
  }
};

// A question about one key, which takes the right to `get` it.
class KeyCall : public Reading<Call<Request>> {
 public:
  using Reading::Reading;

 protected:
  // Writes the reply.
  virtual absl::Status Describe(const StoredKey& key) = 0;

 private:
  void OnRequest(Fields& /*request*/, std::span<const boost::json::value> /*inputs*/) final {
    signer().Inform(*this, request_bytes(), [&](const KeySet& keys) -> absl::StatusOr<size_t> {
      absl::Status status = signer().gate().Require(caller(), Permission::kGet, target().key);
      const absl::StatusOr<const StoredKey*> key = status.ok() ? keys.Find(target().key) : status;
      status = key.ok() ? Describe(**key) : key.status();
      if (!status.ok()) return status;
      return reply.size();
    });
  }
};

class ReadKeyCall final : public KeyCall {
 public:
  using KeyCall::KeyCall;

 private:
  absl::Status Describe(const StoredKey& key) override {
    OpenData(reply, id());
    reply.Text("name", key.name).Text("type", TypeOf(key)).Open("keys");
    uint32_t oldest = key.primary;
    for (const StoredVersion& version : EnabledVersions(key)) {
      oldest = std::min(oldest, version.version);
      reply.Open(absl::StrCat(version.version)).Text("name", TypeOf(version));
      reply.Text("public_key", PemOf(version)).Text("creation_time", kUnknownTime);
      reply.Text("certificate_chain", "").Text("hybrid_public_key", "").Close();
    }
    // Clients take the latest for the one that signs.
    reply.Close().Number("latest_version", key.primary).Number("min_decryption_version", oldest);
    const Purpose purpose = key.policy.purpose;
    reply.Flag("supports_signing", purpose == Purpose::kSign);
    for (const char* name : {"supports_encryption", "supports_decryption"}) {
      reply.Flag(name, purpose == Purpose::kDecrypt);
    }
    for (const char* name : {"allow_plaintext_backup", "deletion_allowed", "derived", "exportable",
                             "imported_key", "supports_derivation"}) {
      reply.Flag(name, false);
    }
    for (const char* name :
         {"auto_rotate_period", "min_available_version", "min_encryption_version"}) {
      reply.Number(name, 0);
    }
    CloseData(reply);
    return absl::OkStatus();
  }
};

class ExportCall final : public KeyCall {
 public:
  using KeyCall::KeyCall;

 private:
  absl::Status Describe(const StoredKey& key) override {
    const std::string& wanted = target().detail;
    uint32_t number = key.primary;
    const bool understood =
        wanted == "latest" || absl::SimpleAtoi(absl::StripPrefix(wanted, "v"), &number);
    OpenData(reply, id());
    reply.Text("name", key.name).Text("type", TypeOf(key)).Open("keys");
    bool found = wanted.empty();
    for (const StoredVersion& version : EnabledVersions(key)) {
      if (!wanted.empty() && (!understood || version.version != number)) continue;
      reply.Text(absl::StrCat(version.version), PemOf(version));
      found = true;
    }
    CloseData(reply.Close());
    if (found) return absl::OkStatus();
    return Error(reason::kVersionNotFound, "key ", Quoted(key.name), " has no enabled version ",
                 Quoted(wanted));
  }
};

class ListCall final : public Reading<Call<Request>> {
 public:
  using Reading::Reading;

 private:
  void OnRequest(Fields& /*request*/, std::span<const boost::json::value> /*inputs*/) override {
    signer().Inform(*this, request_bytes(), [this](const KeySet& keys) { return List(keys); });
  }

  absl::StatusOr<size_t> List(const KeySet& keys) {
    OpenData(reply, id());
    const size_t when_empty = reply.Open("keys", '[').size();
    for (const StoredKey& key : keys.snapshot().keys()) {
      if (caller().grants->Allows(Permission::kGet, key.name)) reply.Text("", key.name);
    }
    if (reply.size() == when_empty) return Error(reason::kKeyNotFound, "there is no key");
    CloseData(reply.Close(']'));
    return reply.size();
  }
};

class TokenCall final : public Call<Request> {
 public:
  using Call::Call;

 private:
  void OnRequest(Fields& /*request*/, std::span<const boost::json::value> /*inputs*/) override {
    signer().Inform(
        *this, request_bytes(), [this](const KeySet& /*keys*/) -> absl::StatusOr<size_t> {
          if (absl::Status status = signer().gate().RequireAnyRule(caller()); !status.ok())
            return status;
          OpenData(reply, id());
          reply.Text("display_name", caller().grants->identity()).Raw("policies", R"(["default"])");
          for (const char* name : {"accessor", "entity_id", "id"}) reply.Text(name, "");
          for (const char* name :
               {"creation_time", "creation_ttl", "explicit_max_ttl", "num_uses", "ttl"})
            reply.Number(name, 0);
          reply.Raw("expire_time", "null").Raw("meta", "null").Text("issue_time", kUnknownTime);
          reply.Flag("orphan", true).Flag("renewable", false).Text("path", "auth/token/create");
          CloseData(reply.Text("type", "service"), "token");
          return reply.size();
        });
  }
};

}  // namespace

void ReadKey(Target target) { Begin<ReadKeyCall, Method::kGetKey>(std::move(target)); }
void ExportPublicKey(Target target) { Begin<ExportCall, Method::kGetKey>(std::move(target)); }
void ListKeys(Target target) { Begin<ListCall, Method::kListKeys>(std::move(target)); }
void LookUpToken(Target target) { Begin<TokenCall, Method::kGetServerInfo>(std::move(target)); }

}  // namespace stampede::vault
