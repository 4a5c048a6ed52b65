#include <algorithm>
#include <array>
#include <deque>

#include "absl/strings/match.h"
#include "server/core/operations.h"
#include "server/core/public_operations.h"
#include "server/frontends/vault/call.h"

namespace stampede::vault {
namespace {

// In the order of Hash.
constexpr std::array<std::string_view, kAllHashes.size()> kHashNames = {
    "sha1", "sha2-224", "sha2-256", "sha2-384", "sha2-512"};

// What all the items of a call to sign or verify share.
class SignatureOptions {
 public:
  SignatureOptions(const Target& target, Fields& request) : prehashed_(request.Flag("prehashed")) {
    item_.input_case = SignItem::Input::kDigest;
    ReadHash(target.detail, request);
    ReadPadding(request);
    const std::string_view marshaling = request.Text("marshaling_algorithm");
    if (marshaling == "jws") {
      alphabet_ = Alphabet::kJws;
    } else if (!marshaling.empty() && marshaling != "asn1") {
      request.Refuse("marshaling_algorithm is ", Quoted(marshaling), "; use asn1 or jws");
    }
  }

  Alphabet alphabet() const { return alphabet_; }

  // Unless the input is prehashed, `item` views a new one of `digests`.
  void Read(Fields& fields, SignItem& item, std::deque<DigestBuffer>& digests) const {
    item = item_;
    item.input = fields.Base64("input");
    if (!prehashed_) item.input = Digest(*item.hash, item.input, digests.emplace_back());
  }

 private:
  void ReadHash(std::string_view name, Fields& request) {
    // Vault documents an older field, `algorithm`, but ignores it.
    if (name.empty()) name = request.Text("hash_algorithm");
    const auto* found = std::ranges::find(kHashNames, name.empty() ? "sha2-256" : name);
    if (found != kHashNames.end()) {
      item_.hash = static_cast<Hash>(found - kHashNames.begin());
    } else {
      request.Refuse("hash_algorithm is ", Quoted(name), "; use sha1, or sha2-224 to sha2-512");
    }
  }

  void ReadPadding(Fields& request) {
    const std::string_view name = request.Text("signature_algorithm");
    item_.padding = name == "pkcs1v15" ? Padding::kPkcs1v15 : Padding::kPss;
    if (item_.padding == Padding::kPkcs1v15) return;
    if (!name.empty() && name != "pss") {
      request.Refuse("signature_algorithm is ", Quoted(name), "; use pss or pkcs1v15");
    }
    // Go's numbers: 0 is "auto", and -1 "hash".
    const std::string_view word = TextOf(request.Find("salt_length"));
    int64_t length = absl::EqualsIgnoreCase(word, "hash") ? -1 : 0;
    if (length == 0 && !absl::EqualsIgnoreCase(word, "auto"))
      length = request.Number("salt_length").value_or(0);
    if (length < -1) request.Refuse("salt_length is ", length, "; use auto, hash or a length");
    item_.longest_salt = length == 0;
    if (length > 0) item_.salt_length = std::min<int64_t>(length, UINT32_MAX);
    if (length == -1 && item_.hash) item_.salt_length = DigestSize(*item_.hash);
  }

  SignItem item_;
  bool prehashed_;
  Alphabet alphabet_ = Alphabet::kStandard;
};

class SignCall final : public OperationCall<SignOperation> {
 public:
  using OperationCall::OperationCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> inputs) override {
    const SignatureOptions options(target(), request);
    const uint32_t key_version = request.KeyVersion();
    alphabet_ = options.alphabet();
    SubmitItems(request, inputs, [&](Fields& fields, SignItem& item) {
      if (is_batch()) fields.Require("input");
      options.Read(fields, item, digests_);
      item.key_version = key_version;
      if (const size_t size = DigestSize(*item.hash); item.input.size() != size) {
        fields.Refuse("a prehashed input must have ", size, " bytes");
      }
    });
  }

  absl::Status WriteReply(std::span<const ItemResult> signatures) override {
    return WriteItems(signatures.size(), [&](size_t i) {
      const ItemResult& result = signatures[i];
      if (result.status.ok())
        reply.Base64("signature", result.output, result.key_version, alphabet_);
      reply.Number("key_version", result.status.ok() ? result.key_version : 0);
      return result.status;
    });
  }

  std::deque<DigestBuffer> digests_;
  Alphabet alphabet_ = Alphabet::kStandard;
};

class VerifyCall final : public OperationCall<VerifyOperation> {
 public:
  using OperationCall::OperationCall;

 private:
  void OnRequest(Fields& request, std::span<const boost::json::value> inputs) override {
    const SignatureOptions options(target(), request);
    SubmitItems(request, inputs, [&](Fields& fields, VerifyItem& item) {
      options.Read(fields, item, digests_);
      const auto [key_version, signature] = fields.Prefixed("signature", options.alphabet());
      item.key_version = key_version;
      item.signature = signature;
    });
  }

  absl::Status WriteReply(std::span<const ItemResult> verdicts) override {
    return WriteItems(verdicts.size(), [&](size_t i) {
      const absl::Status& status = verdicts[i].status;
      reply.Flag("valid", status.ok());
      const std::string why = ReasonOf(status);
      const bool answered =
          why == reason::kInvalidSignature.name || why == reason::kInvalidDigest.name;
      return answered ? absl::OkStatus() : status;
    });
  }

  std::deque<DigestBuffer> digests_;
};

}  // namespace

void Sign(Target target) { Begin<SignCall, Method::kSign>(std::move(target)); }
void Verify(Target target) { Begin<VerifyCall, Method::kVerify>(std::move(target)); }

}  // namespace stampede::vault
