// The operations' requests: our decoder against protobuf's, and a whole call.
#include <algorithm>
#include <iterator>
#include <optional>

#include "absl/log/check.h"
#include "absl/log/globals.h"
#include "google/protobuf/empty.pb.h"
#include "proto/wire_limits.h"
#include "server/core/errors.h"
#include "server/core/operations.h"
#include "server/core/public_operations.h"
#include "server/frontends/grpc/key_description.h"
#include "server/frontends/grpc/wire.h"
#include "stampede/v1/signer.pb.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/target.h"

namespace stampede::fuzz {
namespace {

// One request of each kind, valid for the keys below.
std::vector<std::string> Requests() {
  v1::SignRequest digest, message;
  digest.set_key("sign");
  digest.set_padding(v1::PADDING_PKCS1_V15);
  digest.set_hash(v1::HASH_SHA256);
  digest.set_digest(std::string(32, 'd'));
  message.set_key("sign");
  message.set_key_version(2);
  message.set_padding(v1::PADDING_PSS);
  message.set_hash(v1::HASH_SHA512);
  message.set_message("message");
  message.set_salt_length(190);
  v1::DecryptRequest pkcs1v15;
  pkcs1v15.set_key("decrypt");
  pkcs1v15.set_key_version(2);
  pkcs1v15.set_padding(v1::PADDING_PKCS1_V15);
  pkcs1v15.set_ciphertext(std::string(257, '\0'));
  v1::DecryptRequest oaep = pkcs1v15;
  oaep.set_padding(v1::PADDING_OAEP);
  oaep.set_hash(v1::HASH_SHA256);
  oaep.set_mgf1_hash(v1::HASH_SHA1);
  oaep.set_label("label");
  v1::VerifyRequest verify;
  CHECK(verify.ParseFromString(message.SerializeAsString()));
  verify.set_signature(std::string(257, '\1'));
  v1::EncryptRequest encrypt;
  CHECK(encrypt.ParseFromString(oaep.SerializeAsString()));
  encrypt.set_plaintext("secret");
  v1::BlindSignRequest blind;
  blind.set_key("blind_sign");
  blind.set_key_version(1);
  blind.set_kid("kid1");
  blind.set_blinded_message(std::string(256, '\1'));
  return {digest.SerializeAsString(), message.SerializeAsString(), pkcs1v15.SerializeAsString(),
          oaep.SerializeAsString(),   verify.SerializeAsString(),  encrypt.SerializeAsString(),
          blind.SerializeAsString()};
}

// Every input is tried both as one request and as a batch.
std::vector<std::string> RequestSeeds() {
  v1::BatchSignRequest batch;
  std::vector<std::string> seeds;
  for (const std::string& request : Requests()) {
    batch.mutable_unknown_fields()->AddLengthDelimited(v1::BatchSignRequest::kRequestsFieldNumber,
                                                       request);
    seeds.push_back(batch.SerializeAsString());
  }
  std::ranges::copy(Requests(), std::back_inserter(seeds));
  // With groups, and with a tag and a length of five bytes.
  seeds.push_back(seeds.front() + "\x7b\x0a\x01x\x73\x74\x7c");
  seeds.push_back(seeds.back() + "\xfa\x80\x80\x80\x01" + std::string("\x81\x80\x80\x80\0x", 6));
  return seeds;
}

template <class Enum>
int NumberOf(std::optional<Enum> value) {
  return value ? int{ToWire(*value)} : 0;
}

bool IsWellFormed(std::string_view input) {
  return google::protobuf::Empty().ParseFromString(input);
}

bool HasKnownEnums(const v1::BlindSignRequest& /*request*/) { return true; }
bool HasKnownEnums(const v1::SignRequest& request) {
  return v1::Padding_IsValid(request.padding()) && v1::Hash_IsValid(request.hash());
}
bool HasKnownEnums(const v1::DecryptRequest& request) {
  return v1::Padding_IsValid(request.padding()) && v1::Hash_IsValid(request.hash()) &&
         v1::Hash_IsValid(request.mgf1_hash());
}

// The two parsers refuse the same framing, and read the rest alike. Only a string that is not UTF-8
// parts them: to ours it is a key that does not exist.
template <class Request, class Item>
bool BothDecode(std::string_view input, Request& request, Item& item) {
  PerItem<Item> items;
  PerItem<ItemResult> results;
  CHECK_OK(DecodeRequest(Shape::kSingle, AsBytes(input), items, results));
  CHECK_EQ(ReasonOf(results[0].status) != reason::kMalformedRequest.name, IsWellFormed(input));
  if (!request.ParseFromString(input)) return false;
  CHECK_EQ(results[0].status.ok(), HasKnownEnums(request));
  item = items[0];
  CHECK_EQ(item.key, request.key());
  CHECK_EQ(item.key_version, request.key_version());
  CHECK_EQ(item.kid, request.kid());
  return results[0].status.ok();
}

bool RunWire(std::string_view input) {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);  // The parser logs each bad string.
  bool accepted = false;
  v1::SignRequest sign;
  if (SignItem item; BothDecode(input, sign, item)) {
    CHECK(NumberOf(item.padding) == sign.padding() && NumberOf(item.hash) == sign.hash());
    CHECK_EQ(item.input_case == SignItem::Input::kDigest, sign.has_digest());
    CHECK_EQ(item.input_case == SignItem::Input::kMessage, sign.has_message());
    CHECK_EQ(AsText(item.input), sign.digest() + sign.message());
    CHECK_EQ(item.salt_length.has_value(), sign.has_salt_length());
    CHECK_EQ(item.salt_length.value_or(0), sign.salt_length());
    accepted = true;
  }
  v1::DecryptRequest decrypt;
  if (DecryptItem item; BothDecode(input, decrypt, item)) {
    CHECK(NumberOf(item.padding) == decrypt.padding() && NumberOf(item.hash) == decrypt.hash() &&
          NumberOf(item.mgf1_hash) == decrypt.mgf1_hash());
    CHECK_EQ(AsText(item.ciphertext), decrypt.ciphertext());
    CHECK_EQ(AsText(item.label), decrypt.label());
    accepted = true;
  }
  v1::BlindSignRequest blind;
  if (BlindSignItem item; BothDecode(input, blind, item)) {
    CHECK_EQ(AsText(item.blinded_message), blind.blinded_message());
    accepted = true;
  }
  PerItem<SignItem> items;
  PerItem<ItemResult> results;
  const absl::Status split = DecodeRequest(Shape::kBatch, AsBytes(input), items, results);
  CHECK_EQ(ReasonOf(split) != reason::kMalformedRequest.name, IsWellFormed(input));
  if (v1::BatchSignRequest batch; batch.ParseFromString(input)) {
    CHECK_EQ(split.ok(), !batch.requests().empty() && batch.requests_size() <= kMaxBatchItems);
    if (split.ok()) CHECK_EQ(std::ssize(items), batch.requests_size());
    for (size_t i = 0; i < items.size(); ++i) {
      CHECK_EQ(results[i].status.ok(), HasKnownEnums(batch.requests(i)));
    }
  }
  return accepted || split.ok();
}

// The gRPC front end's part of a call, without gRPC.
template <class Operation>
class WireRequest final : public TestRequest<Operation> {
 public:
  // Returns how many items reached the engine. Each comes back as it went, so the input also
  // chooses what is unpadded.
  int Serve(const Signer& signer, Shape shape, std::string_view input) {
    shape_ = shape;
    signer.Admit(*this, {});
    absl::Status status = DecodeRequest(shape, AsBytes(input), this->items, this->results);
    const int count = std::ssize(this->items);
    status.ok() ? signer.Submit(*this, input.size()) : signer.Reject(*this, status);
    if (status = this->AwaitStatus(); !status.ok()) {
      CheckMessage(status);
    } else if (shape == Shape::kSingle) {
      CHECK(v1::SignResponse().ParseFromString(AsText(reply_)));
    } else {
      v1::BatchSignResponse batch;
      CHECK(batch.ParseFromString(AsText(reply_)));
      CHECK_EQ(batch.results_size(), count);
      for (const v1::SignResult& result : batch.results()) {
        CHECK_NE(result.has_error(), result.key_version() != 0);
        if (result.has_error()) CheckMessage(absl::UnknownError(result.error().message()));
      }
    }
    CHECK_LE(reply_.size(), this->reply_size.value_or(0));
    return good_items_;
  }

 private:
  absl::StatusOr<size_t> MeasureReply(std::span<const ItemResult> results) override {
    for (const ItemResult& result : results) good_items_ += result.status.ok();
    return this->reply_size = MaxReplySize(results);
  }
  absl::Status WriteReply(std::span<const ItemResult> results) override {
    return EncodeReply(shape_, results, reply_);
  }

  Shape shape_ = {};
  int good_items_ = 0;
  SecretBytes reply_;
};

bool RunCall(std::string_view input) {
  const Signer& signer = SharedRig().signer;
  int blocks = 0;
  for (const Shape shape : {Shape::kSingle, Shape::kBatch}) {
    blocks += WireRequest<SignOperation>().Serve(signer, shape, input) +
              WireRequest<DecryptOperation>().Serve(signer, shape, input) +
              WireRequest<BlindSignOperation>().Serve(signer, shape, input) +
              WireRequest<VerifyOperation>().Serve(signer, shape, input) +
              WireRequest<EncryptOperation>().Serve(signer, shape, input);
  }
  return blocks > 0;
}

}  // namespace

const Target kWire = {"wire", RequestSeeds, RunWire};
const Target kCall = {"call", RequestSeeds, RunCall};

}  // namespace stampede::fuzz
