#include "keystore/formats/vault_key.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/openssl.h"
#include "base/secret_json.h"
#include "base/utf8.h"
#include "keystore/formats/key_file.h"
#include "keystore/formats/spelling.h"
#include "rsa/key_completion.h"

namespace stampede {
namespace {

namespace json = boost::json;
using KeyOrFault = absl::StatusOr<std::shared_ptr<const PrivateKey>>;

constexpr size_t kMaxDigits = 2500;  // Of a number of 8,192 bits.

// A backup has its numbers in decimal, which a parser would round. This makes them strings.
SecretBytes QuoteNumbers(std::string_view text) {
  SecretBytes quoted;
  for (bool in_string = false, escaped = false; !text.empty();) {
    const size_t digits = in_string ? 0 : text.find_first_not_of("0123456789");
    const std::string_view piece = text.substr(0, std::max<size_t>(digits, 1));
    if (digits > 0) quoted.push_back('"');
    quoted.insert(quoted.end(), piece.begin(), piece.end());
    if (digits > 0) quoted.push_back('"');
    in_string ^= piece == "\"" && !escaped;
    escaped = piece == "\\" && !escaped;
    text.remove_prefix(piece.size());
  }
  return quoted;
}

// Empty unless it is a number.
SecretBytes BytesOf(const json::value* decimal) {
  const std::string_view digits = TextOf(decimal);
  BIGNUM* number = nullptr;
  // A string of Boost.JSON's ends in a NUL.
  if (digits.empty() || digits.size() > kMaxDigits ||
      BN_dec2bn(&number, decimal->get_string().c_str()) == 0)
    return {};
  return ToSecretBytes(BigNum(number).get());
}

// An export has PEM, and a backup Go's rsa.PrivateKey.
KeyOrFault ReadVersion(const json::value& entry) {
  if (entry.is_string()) {
    const absl::StatusOr<KeyFile> file = ParseKeyFile(AsBytes(TextOf(&entry)));
    return file.ok() ? KeyOrFault(file->key) : file.status();
  }
  const json::value* key = Member(entry, "rsa_key");
  const json::value* primes = key == nullptr ? nullptr : Member(*key, "Primes");
  if (primes == nullptr || !primes->is_array() || primes->get_array().size() < 2) {
    return absl::InvalidArgumentError(
        "it has no private RSA key; read export/signing-key or backup of an RSA key");
  }
  const json::array& all = primes->get_array();
  ListedNumbers numbers = {.n = BytesOf(Member(*key, "N")),
                           .e = BytesOf(Member(*key, "E")),
                           .d = BytesOf(Member(*key, "D")),
                           .p = BytesOf(&all[0]),
                           .q = BytesOf(&all[1])};
  for (size_t i = 2; i < all.size(); ++i) numbers.others.push_back({.prime = BytesOf(&all[i])});
  return CompleteKey(numbers);
}

absl::Status Add(uint32_t version, const json::value& entry, KeyHistory& history) {
  const KeyOrFault key = ReadVersion(entry);
  if (!key.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("version ", version, " of Vault's key: ", key.status().message()));
  }
  history.versions[version] = *key;
  return absl::OkStatus();
}

// The archive lists every version that has not been trimmed, and `keys` those still in use.
absl::StatusOr<KeyHistory> Read(const json::value& key, const json::value* archive) {
  KeyHistory history;
  for (const auto& [name, entry] : Member(key, "keys")->get_object()) {
    uint32_t version = 0;
    if (!absl::SimpleAtoi(name, &version) || version == 0) {
      return absl::InvalidArgumentError(
          "Vault's key has a version that is not a number; export it again");
    }
    if (absl::Status status = Add(version, entry, history); !status.ok()) return status;
  }
  if (history.versions.empty()) return absl::InvalidArgumentError("Vault's key has no version");
  const json::value* archived = archive == nullptr ? nullptr : Member(*archive, "keys");
  uint32_t version = 0;
  if (archived == nullptr || !archived->is_array() ||
      !absl::SimpleAtoi(TextOf(Member(key, "min_available_version")), &version))
    return history;
  const uint32_t oldest_in_use = history.versions.begin()->first;
  for (const json::value& entry : archived->get_array()) {
    if (version > 0 && version < oldest_in_use) {
      if (absl::Status status = Add(version, entry, history); !status.ok()) return status;
      history.disabled.push_back(version);
    }
    ++version;
  }
  return history;
}

// A version's number and then its PEM, as in Vault's table, YAML or JSON; or a backup's base64.
bool HasVaultsMarks(std::string_view text) {
  const auto strip = [](std::string_view& before, std::string_view any_of) {
    const size_t kept = before.find_last_not_of(any_of) + 1;
    return std::exchange(before, before.substr(0, kept)).size() > kept;
  };
  std::string_view before = text.substr(0, text.find("-----BEGIN "));
  if (before.size() < text.size()) {
    strip(before, " \r\n|\"");
    return strip(before, ":\"") && strip(before, "0123456789") &&
           (before.ends_with("map[") || before.ends_with('"'));
  }
  before = text.substr(0, text.find("eyJwb2xpY3ki"));  // {"policy"
  return before.size() < text.size();
}

}  // namespace

std::optional<absl::StatusOr<KeyHistory>> ParseVaultKey(ByteView contents) {
  const SecretBytes bare = Unwrap(contents);
  const json::value root = ParseSecretJson(AsText(QuoteNumbers(AsText(bare))));
  const json::value* data = Member(root, "data") != nullptr ? Member(root, "data") : &root;
  // Each layer of base64 is shorter than the last, so this ends.
  if (const json::value* backup = Member(*data, "backup"))
    return ParseVaultKey(AsBytes(TextOf(backup)));
  const json::value* key = Member(*data, "policy") != nullptr ? Member(*data, "policy") : data;
  const json::value* versions = Member(*key, "keys");
  if (versions != nullptr && versions->is_object())
    return Read(*key, Member(*data, "archived_keys"));
  // Read as an ordinary key, it would lose its other versions and its number. A table can pass for
  // base64url, so the marks may be only in the text as it came.
  if (!HasVaultsMarks(AsText(bare)) && !HasVaultsMarks(AsText(AsUtf8(contents))))
    return std::nullopt;
  return absl::InvalidArgumentError(
      "a key of Vault's, but cut short or not as JSON; give all that `vault read -format=json` "
      "prints, with no -field");
}

}  // namespace stampede
