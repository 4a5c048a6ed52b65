#include "client/pkcs11/operation.h"

#include <array>
#include <cstring>
#include <string>
#include <utility>

namespace stampede::pkcs11 {
namespace {

// By Verb.
struct Use {
  CK_FLAGS flag;
  CK_ATTRIBUTE_TYPE permission;
};
constexpr std::array<Use, 4> kUses = {{{CKF_SIGN, CKA_SIGN},
                                       {CKF_VERIFY, CKA_VERIFY},
                                       {CKF_ENCRYPT, CKA_ENCRYPT},
                                       {CKF_DECRYPT, CKA_DECRYPT}}};

bool Allows(const Object& key, CK_MECHANISM_TYPE mechanism) {
  const std::string_view all = ValueOf(key.attributes, CKA_ALLOWED_MECHANISMS);
  for (size_t start = 0; start < all.size(); start += sizeof(mechanism)) {
    if (all.substr(start).starts_with(BytesOf(mechanism))) return true;
  }
  return false;
}

template <class Parameters>
bool ReadParameters(const CK_MECHANISM& mechanism, Parameters& parameters) {
  if (mechanism.pParameter == nullptr || mechanism.ulParameterLen != sizeof(parameters))
    return false;
  std::memcpy(&parameters, mechanism.pParameter, sizeof(parameters));
  return true;
}

}  // namespace

Outcome Operation::Init(Verb verb, const CK_MECHANISM& mechanism, const Object& key) {
  const Use use = kUses[static_cast<size_t>(verb)];
  const auto named = [&] { return "mechanism " + std::to_string(mechanism.mechanism); };
  if ((UsesOf(mechanism.mechanism) & use.flag) == 0) {
    return {CKR_MECHANISM_INVALID, "the token lacks " + named() + " for this"};
  }
  modulus_size_ = ValueOf(key.attributes, CKA_MODULUS).size();
  if (modulus_size_ == 0) return {CKR_KEY_HANDLE_INVALID, "the handle is a certificate's"};
  if (ValueOf(key.attributes, use.permission) != BytesOf(CK_BBOOL{CK_TRUE})) {
    return {CKR_KEY_FUNCTION_NOT_PERMITTED,
            "key " + key.key.name + " has another purpose, or this takes its other half"};
  }
  if (!Allows(key, mechanism.mechanism)) {
    return {CKR_MECHANISM_INVALID,
            "the policy of key " + key.key.name + " does not allow " + named()};
  }
  request_ = {.verb = verb, .key = key.key};
  return ReadScheme(mechanism, key);
}

Outcome Operation::ReadScheme(const CK_MECHANISM& mechanism, const Object& key) {
  Scheme& scheme = request_.scheme;
  const uint8_t pss_hash = HashWith(&HashNames::pss, mechanism.mechanism);
  scheme.hash = std::min(pss_hash, HashWith(&HashNames::pkcs1v15, mechanism.mechanism));
  scheme.hashes_input = scheme.hash != kNoHash;

  if (mechanism.mechanism == CKM_RSA_PKCS_OAEP) {
    CK_RSA_PKCS_OAEP_PARAMS oaep = {};
    if (!ReadParameters(mechanism, oaep) || oaep.ulSourceDataLen > kMaxPartSize ||
        (oaep.ulSourceDataLen > 0 &&
         (oaep.source != CKZ_DATA_SPECIFIED || oaep.pSourceData == nullptr))) {
      return {CKR_MECHANISM_PARAM_INVALID,
              "OAEP needs its parameters, with a label of up to 64 KiB"};
    }
    scheme = {.padding = CKM_RSA_PKCS_OAEP,
              .hash = HashWith(&HashNames::digest, oaep.hashAlg),
              .mask = HashWith(&HashNames::mask, oaep.mgf),
              .label = std::string(std::string_view(static_cast<const char*>(oaep.pSourceData),
                                                    oaep.ulSourceDataLen))};
  } else if (mechanism.mechanism == CKM_RSA_PKCS_PSS || pss_hash != kNoHash) {
    CK_RSA_PKCS_PSS_PARAMS pss = {};
    if (!ReadParameters(mechanism, pss) || pss.sLen > modulus_size_) {
      return {CKR_MECHANISM_PARAM_INVALID,
              "PSS needs its parameters, with a salt that fits the key"};
    }
    scheme.padding = CKM_RSA_PKCS_PSS;
    scheme.hash = HashWith(&HashNames::digest, pss.hashAlg);
    scheme.mask = HashWith(&HashNames::mask, pss.mgf);
    scheme.salt_length = pss.sLen;
    if ((scheme.hashes_input && scheme.hash != pss_hash) ||
        scheme.mask != (key.pss_mask == kNoHash ? scheme.hash : key.pss_mask)) {
      return {CKR_MECHANISM_PARAM_INVALID,
              "PSS's hash must be the mechanism's, and its mask's hash the same or the key's own"};
    }
  } else if (mechanism.ulParameterLen > 0) {
    return {CKR_MECHANISM_PARAM_INVALID, "PKCS#1 v1.5 takes no parameter"};
  } else {
    return CKR_OK;
  }
  if (scheme.hash != kNoHash && scheme.mask != kNoHash) return CKR_OK;
  return {CKR_MECHANISM_PARAM_INVALID, "a hash must be SHA-1, or SHA-224 to SHA-512"};
}

Outcome Operation::Update(std::string_view part, AgentLink& agent) {
  has_parts_ = true;
  return Add(part, agent);
}

Outcome Operation::Add(std::string_view part, AgentLink& agent) {
  if (!request_.scheme.hashes_input && unsent_.bytes.size() + part.size() > modulus_size_) {
    return {CKR_DATA_LEN_RANGE, "the input is too long for the key"};
  }
  while (unsent_.bytes.size() + part.size() > kMaxPartSize) {
    const size_t room = kMaxPartSize - unsent_.bytes.size();
    unsent_.Append(part.substr(0, room));
    part.remove_prefix(room);
    Request hashing = request_;
    hashing.verb = Verb::kHashPart;
    hashing.input = unsent_.view();
    Buffer received;
    if (const CK_RV code = agent.Call(hashing, received).code; code != CKR_OK) return code;
    request_.continues = true;
    unsent_.bytes.clear();
  }
  unsent_.Append(part);
  request_.input = unsent_.view();
  return CKR_OK;
}

Outcome Operation::Verify(std::string_view last_part, std::string_view signature,
                          AgentLink& agent) {
  if (signature.size() != modulus_size_) return CKR_SIGNATURE_LEN_RANGE;
  if (Outcome added = Add(last_part, agent); !added.ok()) return added;
  request_.signature = signature;
  Buffer received;
  return agent.Call(request_, received).code;
}

Outcome Operation::Finish(std::string_view last_part, CK_BYTE* output, CK_ULONG& size,
                          AgentLink& agent) {
  // A plaintext's size shows only once it is there.
  const bool decrypts = verb() == Verb::kDecrypt;
  if (decrypts && last_part.size() != modulus_size_) {
    return {CKR_ENCRYPTED_DATA_LEN_RANGE, "a ciphertext must have the modulus's length"};
  }
  if (output == nullptr || (!decrypts && size < modulus_size_)) {
    size = modulus_size_;
    return output == nullptr ? CKR_OK : CKR_BUFFER_TOO_SMALL;
  }
  if (Outcome added = Add(last_part, agent); !added.ok()) return added;
  Buffer received;
  const Reply reply = agent.Call(request_, received);
  unsent_.bytes.clear();
  if (reply.code != CKR_OK) return reply.code;
  if (std::exchange(size, reply.output.size()) < reply.output.size()) return CKR_BUFFER_TOO_SMALL;
  reply.output.copy(reinterpret_cast<char*>(output), reply.output.size());
  return CKR_OK;
}

}  // namespace stampede::pkcs11
