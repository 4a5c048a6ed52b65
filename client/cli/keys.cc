#include <google/protobuf/json/json.h>

#include <iostream>
#include <span>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/library/client.h"
#include "client/table.h"
#include "client/wire.h"
#include "keystore/folder/reloader.h"
#include "rsa/public_key_encoding.h"
#include "server/frontends/grpc/key_description.h"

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
      const char* state = version.retired() ? "retired" : "enabled";
      if (version.version() == key.primary_version()) state = "primary";
      if (version.state() != v1::KEY_STATE_ENABLED) state = "disabled";
      rows.push_back({key.name(), PurposeOf(key), absl::StrCat(version.version()), state,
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

absl::Status ShowAll(const absl::StatusOr<std::vector<v1::Key>>& keys, KeysOptions::Format format) {
  if (!keys.ok()) return keys.status();
  if (format == KeysOptions::Format::kTable) return Print(VersionsTable(*keys));
  const auto append = [](std::string* text, const v1::Key& key) { *text += Json(key); };
  return Print(absl::StrCat("[", absl::StrJoin(*keys, ",\n", append), "]\n"));
}

absl::Status ShowOne(const absl::StatusOr<v1::Key>& key, const KeysOptions& options) {
  using enum KeysOptions::Format;
  if (!key.ok()) return key.status();
  if (options.format == kTable) return Print(VersionsTable({&*key, 1}) + PolicyTable(*key));
  if (options.format == kJson) return Print(Json(*key) + "\n");

  const absl::StatusOr<const v1::KeyVersion*> version = FindVersion(*key, options.key_version);
  if (!version.ok()) return version.status();
  return Print(options.format == kPem ? ToPublicPem(AsBytes((*version)->public_key()))
                                      : (*version)->jwk() + "\n");
}

absl::Status CheckFlags(const KeysOptions& options) {
  using enum KeysOptions::Format;
  if (options.key_version == 0 || options.format == kPem || options.format == kJwk)
    return absl::OkStatus();
  return absl::InvalidArgumentError("--key-version needs --pem or --jwk");
}

}  // namespace

absl::Status RunKeys(Client& client, const KeysOptions& options) {
  if (absl::Status status = CheckFlags(options); !status.ok()) return status;
  const Connection& connection = client.connection();
  return options.name.empty() ? ShowAll(connection.ListKeys(), options.format)
                              : ShowOne(connection.GetKey(options.name), options);
}

absl::Status RunKeysInFolder(const KeysOptions& options) {
  if (absl::Status status = CheckFlags(options); !status.ok()) return status;
  const KeyReload reload = KeyReloader({options.folder}, /*admit=*/nullptr).Reload();
  for (const auto* findings : {&reload.warnings, &reload.errors}) {
    for (const absl::Status& finding : *findings) std::cerr << Printable(finding.message()) << "\n";
  }
  if (!options.name.empty()) {
    if (const StoredKey* key = reload.snapshot->Find(options.name))
      return ShowOne(ToWire(*key), options);
    return absl::NotFoundError(absl::StrCat(options.folder, " has no valid key ", options.name));
  }
  std::vector<v1::Key> keys;
  for (const StoredKey& key : reload.snapshot->keys()) keys.push_back(ToWire(key));
  absl::Status status = ShowAll(keys, options.format);
  if (!status.ok() || reload.errors.empty()) return status;
  return absl::DataLossError(absl::StrCat("a server would not start on ", options.folder));
}

}  // namespace stampede
