#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/secret_json.h"
#include "server/core/items.h"
#include "server/frontends/vault/replies.h"

namespace stampede::vault {

// The members of a request or of a batch's item, typed as loosely as Vault types them: a number or
// a flag may come as a string, and null is absent. After a fault, values are defaults and `status`
// is the first fault, which names its field.
class Fields {
 public:
  // A signature or a ciphertext.
  struct Versioned {
    uint32_t key_version = 0;
    ByteView bytes;
  };

  // Both outlive it. What it decodes goes into the capacity of `decoded`, which is that of the
  // body's text, so that views of it last.
  Fields(const boost::json::value& object, SecretBytes& decoded);

  const absl::Status& status() const { return status_; }
  template <class... Parts>
  void Refuse(const Parts&... message);
  void Require(std::string_view name);

  const boost::json::value* Find(std::string_view name) const { return Member(object_, name); }
  std::string_view Text(std::string_view name);
  bool Flag(std::string_view name);
  std::optional<int64_t> Number(std::string_view name);
  ByteView Base64(std::string_view name) { return Decode(name, Text(name), Alphabet::kStandard); }
  Versioned Prefixed(std::string_view name, Alphabet alphabet = Alphabet::kStandard);

  uint32_t KeyVersion();
  // Sets the padding, and for OAEP Vault's one hash.
  void ReadEncryptionScheme(std::string_view name, EncryptionChoice& choice);

 private:
  ByteView Decode(std::string_view name, std::string_view text, Alphabet alphabet);
  void RefuseWith(std::string_view message);

  const boost::json::value& object_;
  SecretBytes& decoded_;
  absl::Status status_;
};

template <class... Parts>
void Fields::Refuse(const Parts&... message) {
  RefuseWith(absl::StrCat(message...));
}

}  // namespace stampede::vault
