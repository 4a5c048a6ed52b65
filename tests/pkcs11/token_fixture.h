#pragma once

#include <gtest/gtest.h>
#include <p11-kit/pkcs11.h>
#include <sys/types.h>

#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "client/pkcs11/messages.h"
#include "client/pkcs11/wire.h"
#include "rsa/private_key.h"
#include "rsa/public_operation.h"
#include "tests/server_process.h"

namespace stampede {

// "jwt" has the first, and "wrap" the second, which decrypts with both paddings. "mask" has the
// third, with the PSS OID, SHA-256 and a mask of SHA-1.
const PrivateKey& KeyNumber(int index);

template <class Parameters>
CK_MECHANISM MechanismOf(CK_MECHANISM_TYPE type, Parameters& parameters) {
  return {type, &parameters, sizeof(parameters)};
}

// A server, an agent, and the module with one session.
class TokenTest : public testing::Test {
 protected:
  struct Output {
    CK_RV code;
    Bytes bytes;
  };

  void SetUp() override;
  void TearDown() override;

  void StartServer();
  void StartAgent();
  // Gives the exit code, or -1 for a signal.
  int StopAgent(int signal);
  [[nodiscard]] bool AgentLogs(const std::string& words) const;
  // Initializes the module anew.
  void SetTimeout(const char* milliseconds);

  CK_SESSION_HANDLE Open() const;
  std::vector<CK_OBJECT_HANDLE> Find(std::vector<pkcs11::Attribute> wanted) const;
  // Exactly one must have these.
  CK_OBJECT_HANDLE Key(const std::string& label, CK_OBJECT_CLASS kind = CKO_PRIVATE_KEY) const;
  std::string Read(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const;

  // Runs an Init and its one-part call.
  Output Run(CK_C_SignInit init, CK_C_Sign finish, CK_MECHANISM mechanism, CK_OBJECT_HANDLE key,
             Bytes input, CK_SESSION_HANDLE in) const;
  Output Sign(CK_MECHANISM mechanism, CK_OBJECT_HANDLE key, const Bytes& input) const {
    return Run(p11->C_SignInit, p11->C_Sign, mechanism, key, input, session);
  }
  // Signs `message` with SHA-256 and PKCS#1 v1.5. A signature that OpenSSL finds not to be that of
  // key number `signer` gives CKR_SIGNATURE_INVALID.
  CK_RV SignAndCheck(CK_OBJECT_HANDLE key, int signer = 0, CK_SESSION_HANDLE in = 0,
                     const Bytes& message = {1, 2, 3}) const;

  CK_FUNCTION_LIST* p11 = nullptr;
  CK_SESSION_HANDLE session = 0;
  std::unique_ptr<ServerProcess> server;
  pid_t agent = 0;
  std::string folder;
};

Bytes DigestOf(Hash hash, const Bytes& message);

}  // namespace stampede
