#pragma once

#include <p11-kit/pkcs11.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "client/pkcs11/mechanisms.h"

// What the module asks the agent. A connection carries one request at a time. A change here needs a
// new kMagic in wire.h.
namespace stampede::pkcs11 {

// The most input that one request carries.
inline constexpr size_t kMaxPartSize = 64 << 10;

struct Attribute {
  static auto Fields(auto& self) { return std::tie(self.type, self.value); }
  bool operator==(const Attribute&) const = default;

  CK_ATTRIBUTE_TYPE type = 0;
  std::string value;
};

// Empty if none has that type.
inline std::string_view ValueOf(const std::vector<Attribute>& attributes, CK_ATTRIBUTE_TYPE type) {
  const auto found = std::ranges::find(attributes, type, &Attribute::type);
  return found == attributes.end() ? std::string_view() : found->value;
}

// One version of a key, which the server refuses once its file holds another key.
struct KeyPin {
  static auto Fields(auto& self) { return std::tie(self.name, self.version, self.kid); }

  std::string name;
  uint32_t version = 0;
  std::string kid;
};

struct Object {
  static auto Fields(auto& self) { return std::tie(self.key, self.pss_mask, self.attributes); }

  KeyPin key;
  uint8_t pss_mask = kNoHash;  // If the key imposes one.
  std::vector<Attribute> attributes;
};

struct Scheme {
  static auto Fields(auto& self) {
    return std::tie(self.padding, self.hashes_input, self.hash, self.mask, self.salt_length,
                    self.label);
  }

  CK_MECHANISM_TYPE padding = CKM_RSA_PKCS;  // Or the raw mechanism of PSS or of OAEP.
  bool hashes_input = false;
  uint8_t hash = kNoHash, mask = kNoHash;
  uint32_t salt_length = 0;
  std::string label;
};

enum class Verb : uint8_t {
  kSign,
  kVerify,
  kEncrypt,
  kDecrypt,
  kHashPart,  // The agent keeps the hash for the connection, until a request ends it.
  kFind,
  kNote,  // `input` is for the agent's log. It has no reply.
};

struct Request {
  static constexpr size_t kMaxSize = 4 * kMaxPartSize;
  static auto Fields(auto& self) {
    return std::tie(self.verb, self.timeout_ms, self.key, self.scheme, self.continues, self.input,
                    self.signature, self.wanted);
  }

  Verb verb = Verb::kNote;
  uint32_t timeout_ms = 0;
  KeyPin key;
  Scheme scheme;
  bool continues = false;  // After parts of the same input.
  std::string_view input, signature;
  std::vector<Attribute> wanted;
};

struct Reply {
  static constexpr size_t kMaxSize = size_t{1} << 30;
  static auto Fields(auto& self) { return std::tie(self.code, self.output, self.objects); }

  CK_RV code = CKR_OK;
  std::string_view output;
  std::vector<Object> objects;
};

}  // namespace stampede::pkcs11
