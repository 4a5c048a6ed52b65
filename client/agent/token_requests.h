#pragma once

#include <p11-kit/pkcs11.h>

#include <variant>

#include "absl/status/statusor.h"
#include "base/openssl.h"
#include "client/pkcs11/messages.h"
#include "rsa/hash.h"
#include "stampede/v1/signer.pb.h"

// Turns a PKCS#11 module's requests into the API's, and the API's errors into PKCS#11's. Nothing in
// a request is trusted.
namespace stampede::agent {

// Of the parts of a long input that have come so far.
struct PartialHash {
  OpenSslPtr<EVP_MD_CTX, EVP_MD_CTX_free> context;  // Null between inputs.
  Hash hash = {};
};

// The first is for a part, which needs no call.
using ApiRequest = std::variant<std::monostate, v1::SignRequest, v1::VerifyRequest,
                                v1::EncryptRequest, v1::DecryptRequest>;

// For any verb but a search or a note. `partial` is the connection's.
absl::StatusOr<ApiRequest> Translate(const pkcs11::Request& request, PartialHash& partial);

CK_RV CodeOf(const absl::Status& status);

}  // namespace stampede::agent
