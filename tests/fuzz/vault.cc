// A request to the Vault port, from its route on: "VERB TARGET", a line end, and the body.
#include <nlohmann/json.hpp>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/notification.h"
#include "server/frontends/vault/routes.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/target.h"

namespace stampede::fuzz {
namespace {

using Halves = std::pair<std::string_view, std::string_view>;

class TextExchange final : public vault::Exchange {
 public:
  vault::Reply Serve(std::string_view text) {
    static const vault::Backend kBackend = {SharedRig().signer, "transit", [] { return true; }};
    const auto [line, body] = Halves(absl::StrSplit(text, absl::MaxSplits('\n', 1)));
    std::tie(head.verb, head.target) = Halves(absl::StrSplit(line, absl::MaxSplits(' ', 1)));
    vault::Route(kBackend, *this);
    if (wants_body_) handler->OnBody(body);
    answered_.WaitForNotification();
    return std::move(reply_);
  }

 private:
  void ReadBody() override { wants_body_ = true; }
  void Answer(vault::Reply reply) override {
    reply_ = std::move(reply);
    answered_.Notify();
  }
  bool caller_left() const override { return false; }

  bool wants_body_ = false;
  vault::Reply reply_;
  absl::Notification answered_;
};

bool RunVault(std::string_view input) {
  const vault::Reply reply = TextExchange().Serve(input);
  const auto json = nlohmann::json::parse(AsText(reply.json), nullptr, /*allow_exceptions=*/false);
  CHECK(json.is_object()) << AsText(reply.json);
  if (json.contains("errors")) {
    CHECK(reply.status >= 400 && reply.status < 500) << reply.status;
    for (const std::string message : json["errors"]) CheckMessage(absl::UnknownError(message));
  }
  CHECK_EQ(SharedRig().permits.bytes_in_flight() + SharedRig().public_permits.bytes_in_flight(), 0);
  return json.contains("data");
}

std::vector<std::string> VaultSeeds() {
  const auto post = [](std::string_view path, const auto&... members) {
    return absl::StrCat("POST /v1/transit/", path, "\n{", members..., "}");
  };
  // The engine copies its input, so this has a good PKCS#1 v1.5 padding.
  const std::string block = absl::StrCat(
      "\"vault:v1:",
      absl::Base64Escape(std::string("\0\2", 2) + std::string(250, 'p') + std::string("\0key", 4)),
      "\"");
  const std::string digest = absl::Base64Escape(std::string(32, 'd'));
  return {post("sign/sign/sha2-512", R"("input":"aG\nk=","salt_length":"hash","key_version":"2")"),
          post("sign/sign", R"("prehashed":true,"marshaling_algorithm":"jws","batch_input":[)",
               R"({"input":")", digest, R"(","reference":"\u00e9\""},{"input":5},null])"),
          post("verify/sign", R"("signature_algorithm":"pkcs1v15","input":"","signature":)", block),
          post("encrypt/decrypt", R"("partial_failure_response_code":207,"batch_input":[)",
               R"({"plaintext":"aGk=","padding_scheme":"oaep"},{"associated_data":"aGk="}])"),
          post("decrypt/decrypt", R"("padding_scheme":"pkcs1v15","ciphertext":)", block),
          post("rewrap/decrypt", R"("decrypt_padding_scheme":"pkcs1v15","key_version":2,)",
               R"("ciphertext":)", block),
          post("datakey/plaintext/decrypt", R"("bits":512)"),
          "GET /v1/transit/keys?list=true",
          "GET /v1/transit/keys/sign",
          "GET /v1/transit/export/public-key/sign/v2",
          "GET /v1/auth/token/lookup-self"};
}

}  // namespace

const Target kVault = {"vault", VaultSeeds, RunVault};

}  // namespace stampede::fuzz
