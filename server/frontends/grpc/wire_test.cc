#include "server/frontends/grpc/wire.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>

#include "proto/wire_limits.h"
#include "server/core/errors.h"
#include "server/frontends/grpc/key_description.h"
#include "stampede/v1/signer.pb.h"

namespace stampede {
namespace {

using ::testing::HasSubstr;
using namespace std::string_literals;

// Random fields: known and unknown, repeated, of right and wrong types, and sometimes cut short.
std::string RandomMessage(std::mt19937& random) {
  std::string message;
  for (int fields = random() % 10; fields > 0; --fields) {
    const int type = std::array{0, 0, 0, 2, 2, 2, 1, 5}[random() % 8];
    message += static_cast<char>((1 + random() % 10) << 3 | type);
    if (type == 0) {
      const bool of_an_enum = random() % 4 != 0;
      for (int more = of_an_enum ? 0 : random() % 7; more > 0; --more) {
        message += static_cast<char>(random() | 0x80);
      }
      message += static_cast<char>(random() & (of_an_enum ? 3 : 0x7f));
      continue;
    }
    const int size = type == 1 ? 8 : type == 5 ? 4 : random() % 40;
    if (type == 2) message += static_cast<char>(size);
    message.append(size, 'a' + random() % 26);
  }
  if (!message.empty() && random() % 4 == 0) message.resize(random() % message.size());
  return message;
}

template <class Item>
absl::Status Decode(std::string_view message, Item& item, Shape shape = Shape::kSingle) {
  PerItem<Item> items;
  PerItem<ItemResult> results;
  absl::Status status = DecodeRequest(shape, AsBytes(message), items, results);
  if (!status.ok()) return status;
  item = items[0];
  return results[0].status;
}

template <class Enum>
int NumberOf(std::optional<Enum> value) {
  return value ? ToWire(*value) : 0;
}

template <class Request>
bool HasKnownScheme(const Request& request) {
  return v1::Padding_IsValid(request.padding()) && v1::Hash_IsValid(request.hash());
}

template <class Request, class Item>
void ExpectSameCommonFields(const Request& request, const Item& item) {
  EXPECT_EQ(item.key, request.key());
  EXPECT_EQ(item.key_version, request.key_version());
  EXPECT_EQ(item.kid, request.kid());
  EXPECT_EQ(NumberOf(item.padding), request.padding());
  EXPECT_EQ(NumberOf(item.hash), request.hash());
}

TEST(WireTest, ReadsRequestsAsTheGeneratedParserDoes) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  for (int round = 0; round < 20'000 && !HasFailure(); ++round) {
    const std::string message = RandomMessage(random);
    v1::SignRequest sign;
    v1::DecryptRequest decrypt;
    SignItem sign_item;
    DecryptItem decrypt_item;
    const bool valid =
        sign.ParseFromString(message) && decrypt.ParseFromString(message) && HasKnownScheme(sign);
    ASSERT_EQ(Decode(message, sign_item).ok(), valid);
    ASSERT_EQ(Decode(message, decrypt_item).ok(), valid && v1::Hash_IsValid(decrypt.mgf1_hash()));
    if (!valid) continue;

    ExpectSameCommonFields(sign, sign_item);
    EXPECT_EQ(sign_item.input_case == SignItem::Input::kDigest, sign.has_digest());
    EXPECT_EQ(sign_item.input_case == SignItem::Input::kMessage, sign.has_message());
    EXPECT_EQ(AsText(sign_item.input), sign.digest() + sign.message());
    EXPECT_EQ(sign_item.salt_length,
              sign.has_salt_length() ? std::optional(sign.salt_length()) : std::nullopt);
    if (!v1::Hash_IsValid(decrypt.mgf1_hash())) continue;
    ExpectSameCommonFields(decrypt, decrypt_item);
    EXPECT_EQ(NumberOf(decrypt_item.mgf1_hash), decrypt.mgf1_hash());
    EXPECT_EQ(AsText(decrypt_item.ciphertext), decrypt.ciphertext());
    EXPECT_EQ(AsText(decrypt_item.label), decrypt.label());
  }
}

// Checks the verdict against the generated parser's too, alone and as a batch's item.
void ExpectWellFormed(const std::string& message, bool alone, bool in_a_batch) {
  SCOPED_TRACE(Quoted(message));
  v1::BatchSignRequest batch;
  batch.mutable_unknown_fields()->AddLengthDelimited(1, message);
  const std::string envelope = batch.SerializeAsString();
  SignItem item;
  EXPECT_EQ(v1::SignRequest().ParseFromString(message), alone);
  EXPECT_EQ(ReasonOf(Decode(message, item)), alone ? "" : "MALFORMED_REQUEST");
  EXPECT_EQ(batch.ParseFromString(envelope), in_a_batch);
  EXPECT_EQ(ReasonOf(Decode(envelope, item, Shape::kBatch)), in_a_batch ? "" : "MALFORMED_REQUEST");
}

TEST(WireTest, RefusesLengthsPastTheEndAndTagsThatCannotBe) {
  for (const std::string& message :
       {"\x0a\x02x"s, "\x0a\xff\xff\xff\xff\x07"s, "\x0a\xff\xff\xff\xff\x0f"s, "\0\0"s, "\x0b"s,
        "\x0f"s, "\x80"s}) {
    ExpectWellFormed(message, false, false);
  }
}

TEST(WireTest, TagsAndLengthsHaveAtMostFiveBytesAndNumbersTen) {
  const auto padded = [](char first, int size) {
    return static_cast<char>(first | 0x80) + std::string(size - 2, '\x80') + '\0';
  };
  for (const int over : {0, 1}) {
    ExpectWellFormed(padded(0x10, 5 + over) + "\1", over == 0, over == 0);
    ExpectWellFormed("\x0a" + padded(1, 5 + over) + "k", over == 0, over == 0);
    ExpectWellFormed("\x10" + padded(1, 10 + over), over == 0, over == 0);
  }
}

TEST(WireTest, SkipsUnknownGroupsThatAreClosedAndNotTooDeep) {
  const std::string with_group = "\x0a\x01k\x7b\x0a\x01x\x7c";
  ExpectWellFormed(with_group, true, true);
  SignItem item;
  ASSERT_TRUE(Decode(with_group, item).ok());
  EXPECT_EQ(item.key, "k");
  for (const char* message : {"\x7b", "\x7c", "\x7b\x74", "\x7b\x0a\x05x\x7c"}) {
    ExpectWellFormed(message, false, false);
  }
  for (const int depth : {99, 100, 101, 100'000}) {
    ExpectWellFormed(std::string(depth, '\x7b') + std::string(depth, '\x7c'), depth <= 100,
                     depth <= 99);
  }
}

TEST(WireTest, AnEnumsUnknownNumberFailsItsItemAndIsNamed) {
  const auto expect_refusal = [](const auto& request, auto item, const char* reason,
                                 const char* field) {
    const absl::Status status = Decode(request.SerializeAsString(), item);
    EXPECT_EQ(ReasonOf(status), reason);
    EXPECT_THAT(status.message(), testing::StartsWith(field));
  };
  for (const int past : {1, -100}) {
    v1::SignRequest sign;
    v1::DecryptRequest decrypt;
    decrypt.set_mgf1_hash(static_cast<v1::Hash>(v1::Hash_MAX + past));
    expect_refusal(decrypt, DecryptItem(), "INVALID_HASH", "mgf1_hash");
    sign.set_hash(decrypt.mgf1_hash());
    decrypt.set_hash(decrypt.mgf1_hash());
    expect_refusal(sign, SignItem(), "INVALID_HASH", "hash");
    expect_refusal(decrypt, DecryptItem(), "INVALID_HASH", "hash");
    sign.set_padding(static_cast<v1::Padding>(v1::Padding_MAX + past));
    decrypt.set_padding(sign.padding());
    expect_refusal(sign, SignItem(), "INVALID_PADDING", "padding");
    expect_refusal(decrypt, DecryptItem(), "INVALID_PADDING", "padding");
  }
}

TEST(WireTest, ReplyMayMeasureTheLimitButNoMore) {
  std::vector<ItemResult> results(kMaxBatchItems, {.key_version = 2, .max_output_size = 1016});
  EXPECT_EQ(MaxReplySize(results).value(), kMaxReplyBytes);
  ++results.back().max_output_size;
  EXPECT_EQ(ReasonOf(MaxReplySize(results).status()), "REPLY_TOO_LARGE");
  EXPECT_THAT(MaxReplySize(results).status().message(), HasSubstr("limit is 4194304"));
}

TEST(WireTest, WritesResultsThatTheGeneratedParserReads) {
  const std::string long_output(1024, 'x');
  const std::vector<ItemResult> results = {
      {.key_version = 300, .output = AsBytes(long_output)},
      {.status = Error(reason::kKeyNotFound, "gone"), .key_version = 7},
      {.key_version = 1},
  };
  SecretBytes reply;
  ASSERT_TRUE(EncodeReply(Shape::kBatch, results, reply).ok());
  v1::BatchDecryptResponse batch;
  ASSERT_TRUE(batch.ParseFromString(AsText(reply)));
  ASSERT_EQ(batch.results_size(), 3);
  EXPECT_EQ(batch.results(0).plaintext(), long_output);
  EXPECT_EQ(batch.results(0).key_version(), 300);
  EXPECT_EQ(batch.results(1).error().code(), 5);
  EXPECT_EQ(batch.results(1).error().reason(), "KEY_NOT_FOUND");
  EXPECT_EQ(batch.results(1).error().message(), "gone");
  EXPECT_EQ(batch.results(1).key_version(), 0);
  EXPECT_EQ(batch.results(2).plaintext(), "");
  EXPECT_FALSE(batch.results(2).has_error());
}

}  // namespace
}  // namespace stampede
