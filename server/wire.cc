#include "server/wire.h"

#include <algorithm>
#include <array>

#include "absl/log/check.h"
#include "google/protobuf/io/coded_stream.h"
#include "proto/wire_limits.h"
#include "server/errors.h"
#include "stampede/v1/signer.pb.h"

namespace stampede {
namespace {

using ::google::protobuf::io::CodedInputStream;
using ::google::protobuf::io::CodedOutputStream;

// In the order of Padding and of Hash.
constexpr std::array<int, kAllPaddings.size()> kWirePaddings = {v1::PADDING_PKCS1_V15,
                                                                v1::PADDING_PSS, v1::PADDING_OAEP};
constexpr std::array<int, kAllHashes.size()> kWireHashes = {
    v1::HASH_SHA1, v1::HASH_SHA224, v1::HASH_SHA256, v1::HASH_SHA384, v1::HASH_SHA512};

enum WireType : uint32_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
constexpr uint32_t Varint(uint32_t field) { return field << 3 | kVarint; }
constexpr uint32_t Delimited(uint32_t field) { return field << 3 | kDelimited; }

// Calls visit(tag, number, bytes) for each field. No field of ours holds more than 32 bits.
template <class Visit>
absl::Status ForEachField(ByteView message, Visit visit) {
  CodedInputStream in(message.data(), static_cast<int>(message.size()));
  while (in.CurrentPosition() < std::ssize(message)) {
    const uint32_t tag = in.ReadTag();
    uint64_t number = 0;
    int size = 0;
    bool ok = tag >> 3 != 0;
    switch (tag & 7) {
      case kVarint:
        ok &= in.ReadVarint64(&number);
        break;
      case kDelimited:
        ok &= in.ReadVarintSizeAsInt(&size);
        break;
      case kFixed64:
        size = 8;
        break;
      case kFixed32:
        size = 4;
        break;
      default:  // Groups, which proto3 does not have.
        ok = false;
    }
    const int start = in.CurrentPosition();
    if (!ok || !in.Skip(size)) {
      return Error(reason::kMalformedRequest, "the request is not a well-formed protocol buffer");
    }
    visit(tag, static_cast<uint32_t>(number), message.subspan(start, size));
  }
  return absl::OkStatus();
}

// Every operation's request numbers these alike.
void DecodeKeyField(uint32_t tag, uint32_t number, ByteView bytes, KeyFields& fields) {
  if (tag == Delimited(v1::SignRequest::kKeyFieldNumber)) fields.key = AsText(bytes);
  if (tag == Varint(v1::SignRequest::kKeyVersionFieldNumber)) fields.key_version = number;
  if (tag == Delimited(v1::SignRequest::kKidFieldNumber)) fields.kid = AsText(bytes);
}

template <class Enum, size_t N>
std::optional<Enum> FromWire(const std::array<int, N>& numbers, int number) {
  const auto found = std::ranges::find(numbers, number);
  if (found == numbers.end()) return std::nullopt;
  return static_cast<Enum>(found - numbers.begin());
}

// Every tag that is written takes one byte.
size_t DelimitedSize(size_t size) { return 1 + CodedOutputStream::VarintSize32(size) + size; }

size_t ResponseSize(size_t output_size, uint32_t key_version) {
  return DelimitedSize(output_size) + 1 + CodedOutputStream::VarintSize32(key_version);
}

uint8_t* WriteField(uint32_t tag, uint32_t number_or_size, uint8_t* out) {
  return CodedOutputStream::WriteVarint32ToArray(number_or_size,
                                                 CodedOutputStream::WriteTagToArray(tag, out));
}

uint8_t* WriteResponse(const ItemResult& result, uint8_t* out) {
  out = WriteField(Delimited(v1::SignResponse::kSignatureFieldNumber), result.output.size(), out);
  out = std::ranges::copy(result.output, out).out;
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

}  // namespace

absl::Status Decode(ByteView message, SignFields& fields) {
  return ForEachField(message, [&](uint32_t tag, uint32_t number, ByteView bytes) {
    using Request = v1::SignRequest;
    switch (tag) {
      case Varint(Request::kPaddingFieldNumber):
        fields.padding = static_cast<int>(number);
        break;
      case Varint(Request::kHashFieldNumber):
        fields.hash = static_cast<int>(number);
        break;
      case Delimited(Request::kDigestFieldNumber):
        fields.input_case = SignFields::Input::kDigest;
        fields.input = bytes;
        break;
      case Delimited(Request::kMessageFieldNumber):
        fields.input_case = SignFields::Input::kMessage;
        fields.input = bytes;
        break;
      case Varint(Request::kSaltLengthFieldNumber):
        fields.salt_length = number;
        break;
      default:
        DecodeKeyField(tag, number, bytes, fields);
    }
  });
}

absl::Status Decode(ByteView message, DecryptFields& fields) {
  return ForEachField(message, [&](uint32_t tag, uint32_t number, ByteView bytes) {
    using Request = v1::DecryptRequest;
    switch (tag) {
      case Varint(Request::kPaddingFieldNumber):
        fields.padding = static_cast<int>(number);
        break;
      case Varint(Request::kHashFieldNumber):
        fields.hash = static_cast<int>(number);
        break;
      case Delimited(Request::kCiphertextFieldNumber):
        fields.ciphertext = bytes;
        break;
      case Varint(Request::kMgf1HashFieldNumber):
        fields.mgf1_hash = static_cast<int>(number);
        break;
      case Delimited(Request::kLabelFieldNumber):
        fields.label = bytes;
        break;
      default:
        DecodeKeyField(tag, number, bytes, fields);
    }
  });
}

absl::Status Decode(ByteView message, BlindSignFields& fields) {
  return ForEachField(message, [&](uint32_t tag, uint32_t number, ByteView bytes) {
    if (tag == Delimited(v1::BlindSignRequest::kBlindedMessageFieldNumber)) {
      fields.blinded_message = bytes;
    } else {
      DecodeKeyField(tag, number, bytes, fields);
    }
  });
}

absl::Status SplitBatch(ByteView message, PerItem<ByteView>& requests) {
  int count = 0;
  absl::Status status = ForEachField(message, [&](uint32_t tag, uint32_t, ByteView bytes) {
    if (tag == Delimited(v1::BatchSignRequest::kRequestsFieldNumber) && ++count <= kMaxBatchItems) {
      requests.push_back(bytes);
    }
  });
  if (!status.ok() || (0 < count && count <= kMaxBatchItems)) return status;
  return BadBatchSize(count);
}

absl::Status BadBatchSize(int count) {
  return Error(count == 0 ? reason::kEmptyBatch : reason::kBatchTooLarge, "requests has ", count,
               " items; a batch has 1 to ", kMaxBatchItems);
}

int CountBatch(ByteView message) {
  int count = 0;
  const absl::Status status = ForEachField(message, [&](uint32_t tag, uint32_t, ByteView) {
    if (tag == Delimited(v1::BatchSignRequest::kRequestsFieldNumber)) ++count;
  });
  return status.ok() && count <= kMaxBatchItems ? count : 0;
}

std::optional<Padding> PaddingFromWire(int number) {
  return FromWire<Padding>(kWirePaddings, number);
}
std::optional<Hash> HashFromWire(int number) { return FromWire<Hash>(kWireHashes, number); }
int ToWire(Padding padding) { return kWirePaddings[static_cast<size_t>(padding)]; }
int ToWire(Hash hash) { return kWireHashes[static_cast<size_t>(hash)]; }

size_t BatchedSize(size_t output_size, uint32_t key_version) {
  return DelimitedSize(ResponseSize(output_size, key_version));
}

size_t BatchedSize(const absl::Status& error) {
  return DelimitedSize(FailedResult(error).ByteSizeLong());
}

SecretBytes EncodeResponse(const ItemResult& result) {
  SecretBytes reply(ResponseSize(result.output.size(), result.key_version));
  WriteResponse(result, reply.data());
  return reply;
}

SecretBytes EncodeBatchResponse(std::span<const ItemResult> results) {
  size_t size = 0;
  for (const ItemResult& result : results) {
    size += result.status.ok() ? BatchedSize(result.output.size(), result.key_version)
                               : BatchedSize(result.status);
  }
  SecretBytes reply(size);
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
  return reply;
}

}  // namespace stampede
