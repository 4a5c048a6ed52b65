#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/yaml.h"
#include "server/auth/jwt/key_source.h"
#include "server/auth/rules.h"

namespace stampede {

// Reads an access file's `issuers`, and then each rule's `jwt`. Errors are YamlNode's.
class JwtFields {
 public:
  // `issuers` may be null.
  static absl::StatusOr<JwtFields> Read(const YamlNode* issuers);

  absl::Status ReadClaims(const YamlNode& field, JwtClaims& claims);
  // Those of the claims so far. One that is only listed is no fault, or removing its last rule
  // would be refused.
  std::vector<jwt::KeySource> NamedIssuers() const;

 private:
  std::map<std::string, jwt::KeySource> listed_, named_;
};

}  // namespace stampede
