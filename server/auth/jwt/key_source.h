#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "server/auth/jwt/jwk_set.h"

namespace stampede::jwt {

// Where an issuer's keys are: in `jwks_file`, or else at `jwks_uri`, or else where its HTTPS
// discovery says. The fields are those of the access file. An error names the file or the URL.
struct KeySource {
  bool operator==(const KeySource&) const = default;

  bool is_local() const { return !jwks_file.empty(); }
  // Whether `ca_file` and `token_file` are usable.
  absl::Status CheckCredentials() const;
  // Blocks for up to 10 s, or until `stop`.
  absl::StatusOr<JwkSet> Read(const std::stop_token& stop = {}) const;

  std::string issuer, jwks_uri;
  std::filesystem::path jwks_file, ca_file, token_file;
};

}  // namespace stampede::jwt
