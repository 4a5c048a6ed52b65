#include "server/frontends/grpc/wire.h"

#include <algorithm>
#include <concepts>
#include <optional>

#include "absl/log/check.h"
#include "google/protobuf/io/coded_stream.h"
#include "proto/wire_limits.h"
#include "server/core/errors.h"
#include "server/frontends/grpc/key_description.h"
#include "server/frontends/grpc/wire_fields.h"
#include "stampede/v1/signer.pb.h"

namespace stampede {
namespace {

using ::google::protobuf::io::CodedOutputStream;

absl::Status Malformed() {
  return Error(reason::kMalformedRequest, "the request is not a well-formed protocol buffer");
}

absl::Status BadBatchSize(int count) {
  return Error(count == 0 ? reason::kEmptyBatch : reason::kBatchTooLarge, "requests has ", count,
               " items; a batch has 1 to ", kMaxBatchItems);
}

// Leaves `value` unset for 0, which is UNSPECIFIED. False for a number that is not known.
template <class Enum>
bool FromWire(const auto& numbers, int number, std::optional<Enum>& value) {
  const auto found = std::ranges::find(numbers, number);
  if (found != numbers.end()) value = static_cast<Enum>(found - numbers.begin());
  return value || number == 0;
}

absl::Status UnknownNumber(Reason reason, std::string_view field, int number) {
  return Error(reason, field, " is ", number, ", which is not a value of its enum");
}

// The numbers of a request's enums, of which the last counts.
struct Scheme {
  template <class Item>
  absl::Status CopyTo(Item& item) const {
    if (!FromWire(kWirePaddings, padding, item.padding)) {
      return UnknownNumber(reason::kInvalidPadding, "padding", padding);
    }
    if (!FromWire(kWireHashes, hash, item.hash)) {
      return UnknownNumber(reason::kInvalidHash, "hash", hash);
    }
    return absl::OkStatus();
  }

  int padding = 0, hash = 0;
};

// Every operation's request numbers these alike.
void DecodeKeyField(uint32_t tag, uint32_t number, ByteView bytes, KeyChoice& item) {
  if (tag == Delimited(v1::SignRequest::kKeyFieldNumber)) item.key = AsText(bytes);
  if (tag == Varint(v1::SignRequest::kKeyVersionFieldNumber)) item.key_version = number;
  if (tag == Delimited(v1::SignRequest::kKidFieldNumber)) item.kid = AsText(bytes);
}

template <std::derived_from<SignItem> Item>
absl::Status Decode(ByteView message, int depth_left, Item& item) {
  Scheme scheme;
  const auto visit = [&](uint32_t tag, uint32_t number, ByteView bytes) {
    using Request = v1::SignRequest;
    switch (tag) {
      case Varint(Request::kPaddingFieldNumber):
        scheme.padding = static_cast<int>(number);
        break;
      case Varint(Request::kHashFieldNumber):
        scheme.hash = static_cast<int>(number);
        break;
      case Delimited(Request::kDigestFieldNumber):
        item.input_case = SignItem::Input::kDigest;
        item.input = bytes;
        break;
      case Delimited(Request::kMessageFieldNumber):
        item.input_case = SignItem::Input::kMessage;
        item.input = bytes;
        break;
      case Varint(Request::kSaltLengthFieldNumber):
        item.salt_length = number;
        break;
      default:
        DecodeKeyField(tag, number, bytes, item);
    }
    if constexpr (std::same_as<Item, VerifyItem>) {
      if (tag == Delimited(v1::VerifyRequest::kSignatureFieldNumber)) item.signature = bytes;
      item.kid = {};  // It has no such field.
    }
  };
  return ForEachField(message, visit, depth_left) ? scheme.CopyTo(item) : Malformed();
}

// `text` is the ciphertext or the plaintext.
absl::Status Decode(ByteView message, int depth_left, EncryptionChoice& item, ByteView& text) {
  Scheme scheme;
  int mgf1_hash = 0;
  const auto visit = [&](uint32_t tag, uint32_t number, ByteView bytes) {
    using Request = v1::DecryptRequest;
    switch (tag) {
      case Varint(Request::kPaddingFieldNumber):
        scheme.padding = static_cast<int>(number);
        break;
      case Varint(Request::kHashFieldNumber):
        scheme.hash = static_cast<int>(number);
        break;
      case Delimited(Request::kCiphertextFieldNumber):
        text = bytes;
        break;
      case Varint(Request::kMgf1HashFieldNumber):
        mgf1_hash = static_cast<int>(number);
        break;
      case Delimited(Request::kLabelFieldNumber):
        item.label = bytes;
        break;
      default:
        DecodeKeyField(tag, number, bytes, item);
    }
  };
  if (!ForEachField(message, visit, depth_left)) return Malformed();
  if (absl::Status status = scheme.CopyTo(item); !status.ok()) return status;
  if (FromWire(kWireHashes, mgf1_hash, item.mgf1_hash)) return absl::OkStatus();
  return UnknownNumber(reason::kInvalidHash, "mgf1_hash", mgf1_hash);
}

absl::Status Decode(ByteView message, int depth_left, DecryptItem& item) {
  return Decode(message, depth_left, item, item.ciphertext);
}

absl::Status Decode(ByteView message, int depth_left, EncryptItem& item) {
  return Decode(message, depth_left, item, item.plaintext);
}

absl::Status Decode(ByteView message, int depth_left, BlindSignItem& item) {
  const auto visit = [&](uint32_t tag, uint32_t number, ByteView bytes) {
    if (tag == Delimited(v1::BlindSignRequest::kBlindedMessageFieldNumber)) {
      item.blinded_message = bytes;
    } else {
      DecodeKeyField(tag, number, bytes, item);
    }
  };
  return ForEachField(message, visit, depth_left) ? absl::OkStatus() : Malformed();
}

// Calls visit(bytes) for each request in a batch's envelope.
template <class Visit>
bool ForEachRequest(ByteView batch, Visit visit) {
  return ForEachField(batch, [&](uint32_t tag, uint32_t /*number*/, ByteView bytes) {
    if (tag == Delimited(v1::BatchSignRequest::kRequestsFieldNumber)) visit(bytes);
  });
}

// Every tag that is written takes one byte.
size_t DelimitedSize(size_t size) { return 1 + CodedOutputStream::VarintSize32(size) + size; }

size_t ResponseSize(size_t output_size, uint32_t key_version) {
  return (output_size == 0 ? 0 : DelimitedSize(output_size)) + 1 +
         CodedOutputStream::VarintSize32(key_version);
}

uint8_t* WriteField(uint32_t tag, uint32_t number_or_size, uint8_t* out) {
  return CodedOutputStream::WriteVarint32ToArray(number_or_size,
                                                 CodedOutputStream::WriteTagToArray(tag, out));
}

uint8_t* WriteResponse(const ItemResult& result, uint8_t* out) {
  if (!result.output.empty()) {
    out = WriteField(Delimited(v1::SignResponse::kSignatureFieldNumber), result.output.size(), out);
    out = std::ranges::copy(result.output, out).out;
  }
  return WriteField(Varint(v1::SignResponse::kKeyVersionFieldNumber), result.key_version, out);
}

v1::SignResult FailedResult(const absl::Status& status) {
  v1::SignResult result;
  v1::Error& error = *result.mutable_error();
  error.set_code(status.raw_code());
  error.set_reason(ReasonOf(status));
  error.set_message(status.message());
  return result;
}

[[gnu::cold, gnu::noinline]] size_t FailedSize(const absl::Status& status) {
  return FailedResult(status).ByteSizeLong();
}

// What an item adds to a batch's reply.
inline size_t BatchedSize(const ItemResult& result, size_t output_size) {
  return DelimitedSize(result.status.ok() ? ResponseSize(output_size, result.key_version)
                                          : FailedSize(result.status));
}

}  // namespace

template <class Item>
absl::Status DecodeRequest(Shape shape, ByteView message, PerItem<Item>& items,
                           PerItem<ItemResult>& results) {
  if (shape == Shape::kSingle) {
    results.push_back({.status = Decode(message, kMaxWireDepth, items.emplace_back())});
    return absl::OkStatus();
  }
  int count = 0;
  if (!ForEachRequest(message, [&](ByteView /*request*/) { ++count; })) return Malformed();
  if (count == 0 || count > kMaxBatchItems) return BadBatchSize(count);
  items.reserve(count);
  results.reserve(count);
  ForEachRequest(message, [&](ByteView request) {
    results.push_back({.status = Decode(request, kMaxWireDepth - 1, items.emplace_back())});
  });
  return absl::OkStatus();
}

template absl::Status DecodeRequest(Shape, ByteView, PerItem<SignItem>&, PerItem<ItemResult>&);
template absl::Status DecodeRequest(Shape, ByteView, PerItem<DecryptItem>&, PerItem<ItemResult>&);
template absl::Status DecodeRequest(Shape, ByteView, PerItem<BlindSignItem>&, PerItem<ItemResult>&);
template absl::Status DecodeRequest(Shape, ByteView, PerItem<VerifyItem>&, PerItem<ItemResult>&);
template absl::Status DecodeRequest(Shape, ByteView, PerItem<EncryptItem>&, PerItem<ItemResult>&);

absl::Status MissingRequest(Shape shape) {
  if (shape == Shape::kBatch) return BadBatchSize(0);
  return Error(reason::kMalformedRequest, "the call must have exactly one request");
}

absl::StatusOr<size_t> MaxReplySize(std::span<const ItemResult> results) {
  size_t size = 0;
  constexpr uint32_t kLateError = 126;  // Bounds an error that comes as the item runs.
  for (const ItemResult& result : results) {
    size += BatchedSize(result, std::max(result.max_output_size, kLateError));
  }
  if (size <= kMaxReplyBytes) return size;
  return Error(reason::kReplyTooLarge, "the reply to these requests could have ", size,
               " bytes; the limit is ", kMaxReplyBytes, ", so send fewer in a batch");
}

absl::Status EncodeReply(Shape shape, std::span<const ItemResult> results, SecretBytes& reply) {
  if (shape == Shape::kSingle) {
    if (!results[0].status.ok()) return results[0].status;
    reply.resize(ResponseSize(results[0].output.size(), results[0].key_version));
    WriteResponse(results[0], reply.data());
    return absl::OkStatus();
  }
  size_t size = 0;
  for (const ItemResult& result : results) size += BatchedSize(result, result.output.size());
  reply.resize(size);
  uint8_t* out = reply.data();
  constexpr uint32_t kResultTag = Delimited(v1::BatchSignResponse::kResultsFieldNumber);
  for (const ItemResult& result : results) {
    if (result.status.ok()) {
      out = WriteField(kResultTag, ResponseSize(result.output.size(), result.key_version), out);
      out = WriteResponse(result, out);
    } else {
      const v1::SignResult failed = FailedResult(result.status);
      out = WriteField(kResultTag, failed.ByteSizeLong(), out);
      out = failed.SerializeWithCachedSizesToArray(out);
    }
  }
  CHECK(out == reply.data() + size);
  return absl::OkStatus();
}

}  // namespace stampede
