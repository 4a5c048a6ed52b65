#include "server/frontends/vault/fields.h"

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <span>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "server/core/errors.h"

namespace stampede::vault {

Fields::Fields(const boost::json::value& object, SecretBytes& decoded)
    : object_(object), decoded_(decoded) {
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

// Decodes in place in wiped memory, which abseil cannot. As in Go, line ends do not count.
ByteView Fields::Decode(std::string_view name, std::string_view text, Alphabet alphabet) {
  const size_t start = decoded_.size();
  CHECK_LE(text.size(), decoded_.capacity() - start);
  decoded_.resize(start + text.size());
  char* const first = reinterpret_cast<char*>(decoded_.data()) + start;
  std::span digits(first, std::ranges::remove_copy_if(text, first, [](char digit) {
                            return digit == '\r' || digit == '\n';
                          }).out);
  bool valid = true;
  if (alphabet == Alphabet::kJws) {
    valid = text.find_first_of("+/=") == std::string_view::npos;
    std::ranges::replace(digits, '-', '+');
    std::ranges::replace(digits, '_', '/');
  } else {
    valid = digits.size() % 4 == 0;
    for (int pads = 0; pads < 2 && !digits.empty() && digits.back() == '='; ++pads) {
      digits = digits.first(digits.size() - 1);
    }
  }
  const auto [written, read] = boost::beast::detail::base64::decode(first, first, digits.size());
  if (!valid || read != digits.size() || read % 4 == 1) Refuse(name, " is not valid base64");
  decoded_.resize(start + written);
  return ByteView(decoded_).subspan(start);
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

void Fields::ReadEncryptionScheme(std::string_view name, EncryptionChoice& choice) {
  const std::string_view scheme = Text(name);
  choice.padding = scheme == "pkcs1v15" ? Padding::kPkcs1v15 : Padding::kOaep;
  if (choice.padding == Padding::kPkcs1v15) return;
  choice.hash = Hash::kSha256;
  if (!scheme.empty() && scheme != "oaep") {
    Refuse(name, " is ", Quoted(scheme), "; use oaep or pkcs1v15");
  }
}

}  // namespace stampede::vault
