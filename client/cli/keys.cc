#include <google/protobuf/json/json.h>

#include <span>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/library/client.h"
#include "client/table.h"
#include "client/wire.h"
#include "rsa/public_key_encoding.h"

namespace stampede {
namespace {

// The names of those of `all` that are among the wire's `values`.
template <class Values, class All, class Name>
std::string Names(const Values& values, const All& all, Name name) {
  std::vector<std::string_view> names;
  for (const auto candidate : all) {
    if (absl::c_linear_search(values, ToProto(candidate))) names.emplace_back(name(candidate));
  }
  return absl::StrJoin(names, ",");
}

std::string PurposeOf(const v1::Key& key) {
  return Names(std::array{key.purpose()}, kAllPurposes, PurposeName);
}

std::string VersionsTable(std::span<const v1::Key> keys) {
  Table rows = {{"NAME", "PURPOSE", "VERSION", "STATE", "BITS", "KID"}};
  for (const v1::Key& key : keys) {
    for (const v1::KeyVersion& version : key.versions()) {
      const char* state = version.state() == v1::KEY_STATE_ENABLED ? "enabled" : "disabled";
      rows.push_back({key.name(), PurposeOf(key), absl::StrCat(version.version()),
                      version.version() == key.primary_version() ? "primary" : state,
                      absl::StrCat(version.modulus_bits()), version.kid()});
    }
  }
  return FormatTable(rows);
}

std::string PolicyTable(const v1::Key& key) {
  if (key.purpose() == v1::PURPOSE_BLIND_SIGN) return "";
  return "\n" + FormatTable({{"Paddings", Names(key.paddings(), kAllPaddings, PaddingName)},
                             {"Hashes", Names(key.hashes(), kAllHashes, HashName)}});
}

std::string Json(const v1::Key& key) {
  google::protobuf::json::PrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  CHECK_OK(google::protobuf::json::MessageToJsonString(key, &json, options));
  return json;
}

absl::Status ShowAll(const Connection& connection, KeysOptions::Format format) {
  const absl::StatusOr<std::vector<v1::Key>> keys = connection.ListKeys();
  if (!keys.ok()) return keys.status();
  if (format == KeysOptions::Format::kTable) return Print(VersionsTable(*keys));
  const auto append = [](std::string* text, const v1::Key& key) { *text += Json(key); };
  return Print(absl::StrCat("[", absl::StrJoin(*keys, ",\n", append), "]\n"));
}

absl::Status ShowOne(const Connection& connection, const KeysOptions& options) {
  using enum KeysOptions::Format;
  const absl::StatusOr<v1::Key> key = connection.GetKey(options.name);
  if (!key.ok()) return key.status();
  if (options.format == kTable) return Print(VersionsTable({&*key, 1}) + PolicyTable(*key));
  if (options.format == kJson) return Print(Json(*key) + "\n");

  const absl::StatusOr<const v1::KeyVersion*> version = FindVersion(*key, options.key_version);
  if (!version.ok()) return version.status();
  return Print(options.format == kPem ? ToPublicPem(AsBytes((*version)->public_key()))
                                      : (*version)->jwk() + "\n");
}

}  // namespace

absl::Status RunKeys(Client& client, const KeysOptions& options) {
  const Connection& connection = client.connection();
  using enum KeysOptions::Format;
  if (options.key_version != 0 && options.format != kPem && options.format != kJwk) {
    return absl::InvalidArgumentError("--key-version needs --pem or --jwk");
  }
  return options.name.empty() ? ShowAll(connection, options.format) : ShowOne(connection, options);
}

}  // namespace stampede
