#pragma once

#include <string_view>

#include "client/pkcs11/agent_link.h"
#include "client/pkcs11/messages.h"
#include "client/pkcs11/outcome.h"

namespace stampede::pkcs11 {

// One signature, verification, encryption or decryption, from its Init on. Thread-compatible.
class Operation {
 public:
  // Checks all that the key's attributes tell. Only after OK may the rest be called.
  Outcome Init(Verb verb, const CK_MECHANISM& mechanism, const Object& key);

  Verb verb() const { return request_.verb; }
  bool has_parts() const { return has_parts_; }

  Outcome Update(std::string_view part, AgentLink& agent);
  Outcome Verify(std::string_view last_part, std::string_view signature, AgentLink& agent);
  // With a null `output`, or with CKR_BUFFER_TOO_SMALL, it only sets `size`, and can be repeated.
  Outcome Finish(std::string_view last_part, CK_BYTE* output, CK_ULONG& size, AgentLink& agent);

 private:
  Outcome ReadScheme(const CK_MECHANISM& mechanism, const Object& key);
  Outcome Add(std::string_view part, AgentLink& agent);

  Request request_;
  size_t modulus_size_ = 0;
  Buffer unsent_;  // Up to kMaxPartSize.
  bool has_parts_ = false;
};

}  // namespace stampede::pkcs11
