#include "server/frontends/vault/fields.h"

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "server/core/errors.h"

namespace stampede::vault {

Fields::Fields(const boost::json::value& object) : object_(object) {
  if (!object.is_object()) Refuse("a request, and each item of batch_input, must be a JSON object");
}

void Fields::RefuseWith(std::string_view message) {
  if (status_.ok()) status_ = Error(reason::kMalformedRequest, message);
}

void Fields::Require(std::string_view name) {
  if (Find(name) == nullptr) Refuse("missing ", name);
}

std::string_view Fields::Text(std::string_view name) {
  const boost::json::value* value = Find(name);
  if (value != nullptr && !value->is_string()) Refuse(name, " must be a string");
  return TextOf(value);
}

bool Fields::Flag(std::string_view name) {
  const boost::json::value* value = Find(name);
  if (value == nullptr || value->is_bool()) return value != nullptr && value->get_bool();
  if (value->is_int64()) return value->get_int64() != 0;
  bool flag = false;
  if (!value->is_string() || !(TextOf(value).empty() || absl::SimpleAtob(TextOf(value), &flag))) {
    Refuse(name, " must be true or false");
  }
  return flag;
}

std::optional<int64_t> Fields::Number(std::string_view name) {
  const boost::json::value* value = Find(name);
  if (value == nullptr || (value->is_string() && TextOf(value).empty())) return std::nullopt;
  if (value->is_int64()) return value->get_int64();
  if (int64_t number = 0; absl::SimpleAtoi(TextOf(value), &number)) return number;
  Refuse(name, " must be a whole number");
  return std::nullopt;
}

// Decodes into wiped memory, which abseil cannot. As in Go, line ends do not count.
SecretBytes Fields::Decode(std::string_view name, std::string_view text, Alphabet alphabet) {
  SecretVector<char> digits(text.begin(), text.end());
  std::erase_if(digits, [](char digit) { return digit == '\r' || digit == '\n'; });
  bool valid = true;
  if (alphabet == Alphabet::kJws) {
    valid = text.find_first_of("+/=") == std::string_view::npos;
    std::ranges::replace(digits, '-', '+');
    std::ranges::replace(digits, '_', '/');
  } else {
    valid = digits.size() % 4 == 0;
    for (int pads = 0; pads < 2 && !digits.empty() && digits.back() == '='; ++pads)
      digits.pop_back();
  }
  SecretBytes bytes(digits.size() / 4 * 3 + 3);
  const auto [written, read] =
      boost::beast::detail::base64::decode(bytes.data(), digits.data(), digits.size());
  if (!valid || read != digits.size() || read % 4 == 1) Refuse(name, " is not valid base64");
  bytes.resize(written);
  return bytes;
}

Fields::Versioned Fields::Prefixed(std::string_view name, Alphabet alphabet) {
  Require(name);
  std::string_view text = Text(name);
  const bool has_prefix = absl::ConsumePrefix(&text, "vault:v");
  const size_t colon = text.find(':');
  uint32_t version = 0;
  if (!has_prefix || colon == std::string_view::npos ||
      !absl::SimpleAtoi(text.substr(0, colon), &version)) {
    Refuse("invalid ", name, ": no prefix such as vault:v1:");
    return {};
  }
  // The first Vaults wrote v0 for version 1.
  return {std::max<uint32_t>(version, 1), Decode(name, text.substr(colon + 1), alphabet)};
}

uint32_t Fields::KeyVersion() {
  const int64_t version = Number("key_version").value_or(0);
  if (version < 0 || version > UINT32_MAX) Refuse("key_version is ", version, ", which no key has");
  return static_cast<uint32_t>(version);
}

Padding Fields::EncryptionPadding(std::string_view name) {
  const std::string_view scheme = Text(name);
  if (scheme == "pkcs1v15") return Padding::kPkcs1v15;
  if (!scheme.empty() && scheme != "oaep")
    Refuse(name, " is ", Quoted(scheme), "; use oaep or pkcs1v15");
  return Padding::kOaep;
}

}  // namespace stampede::vault
