#pragma once

#include <string>
#include <vector>

#include "client/pkcs11/messages.h"
#include "stampede/v1/signer.pb.h"

namespace stampede::agent {

// The token's objects at one moment. Each enabled version has a private key, a public key and any
// certificate under the label NAME.vN, and again, with another CKA_ID, under NAME. Issuers'
// certificates stand alone. Immutable.
class TokenObjects {
 public:
  explicit TokenObjects(std::vector<v1::Key> keys);

  // Those that have all of `wanted`. Under NAME only the primary shows, unless `wanted` has a
  // CKA_ID: programs find a key again by the ID that they read, and must then get the same version.
  std::vector<pkcs11::Object> Find(const std::vector<pkcs11::Attribute>& wanted) const;

 private:
  // What a search mostly asks. The rest is made for those that pass, as it costs far more.
  struct Entry {
    std::string label, id;
    bool hidden = false;
    const v1::Key* key = nullptr;  // Null for an issuer, as is `version`.
    const v1::KeyVersion* version = nullptr;
    const std::string* certificate = nullptr;
  };

  static void AddKeys(const Entry& entry, const std::vector<pkcs11::Attribute>& common,
                      std::vector<pkcs11::Object>& objects);

  const std::vector<v1::Key> keys_;
  std::vector<Entry> entries_;
};

}  // namespace stampede::agent
