#pragma once

#include <p11-kit/pkcs11.h>

#include <string>
#include <utility>

namespace stampede::pkcs11 {

// How an entry point ends. A `cause` goes to the agent's log.
struct Outcome {
  // NOLINTNEXTLINE(google-explicit-constructor)
  Outcome(CK_RV code = CKR_OK, std::string cause = "") : code(code), cause(std::move(cause)) {}

  bool ok() const { return code == CKR_OK; }

  CK_RV code;
  std::string cause;
};

inline Outcome ReadOnly() {
  return {CKR_TOKEN_WRITE_PROTECTED,
          "the token is read-only; keys and certificates are files in the server's key folder"};
}

}  // namespace stampede::pkcs11
