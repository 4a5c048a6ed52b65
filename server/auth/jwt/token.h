#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/secret_bytes.h"
#include "rsa/hash.h"

namespace stampede::jwt {

struct Algorithm {
  std::string_view name;
  Hash hash;
  std::string_view curve;  // Empty for RSA.
  bool is_pss = false;
};

// A signed JWT in the compact form (RFC 7519). Nothing in it is verified.
struct Token {
  // Whether `text` has three parts. Quick.
  static bool HasItsForm(std::string_view text);
  // UNAUTHENTICATED names the part or the claim, and holds none of `text`, which outlives the
  // result.
  static absl::StatusOr<Token> Parse(std::string_view text);

  const Algorithm* algorithm = nullptr;
  std::string kid;  // May be empty.
  std::string issuer, subject;
  std::vector<std::string> audiences;
  absl::Time not_before, expiry;
  ByteView signed_part;
  std::string signature;
};

}  // namespace stampede::jwt
