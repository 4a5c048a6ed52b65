#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/token_hash.h"
#include "server/auth/grants.h"

namespace stampede {

struct Rule {
  std::string identity;  // With a token, only a name for logs.
  std::optional<TokenHash> token;
  std::vector<std::string> keys;
  std::vector<Permission> permissions;
  absl::Time expiry = absl::InfiniteFuture();
  uint32_t max_rate = Quota::kAnyRate;
};

// An access file's rules, merged by caller. Immutable.
class Rules {
 public:
  // Rules that share a token share its identity.
  explicit Rules(std::span<const Rule> rules);

  // Null if no rule has the token.
  std::shared_ptr<const Grants> ForToken(std::string_view token) const;

  // What the rules give to any of a verified certificate's names, of which there is at least one.
  // URIs match exactly and DNS names in any letter case, and neither can pass for the other.
  std::shared_ptr<const Grants> ForCertificate(std::span<const std::string> uris,
                                               std::span<const std::string> dns_names,
                                               absl::Time expiry) const;

 private:
  uint32_t MaxRateOf(const std::string& identity) const;

  using KeysByName = absl::flat_hash_map<std::string, std::shared_ptr<Grants::Keys>>;

  absl::flat_hash_map<TokenHash, std::shared_ptr<const Grants>> by_token_;
  absl::flat_hash_map<std::string, uint32_t> max_rates_;  // By identity, as Grants have it.
  KeysByName by_uri_;
  KeysByName by_dns_name_;  // In lower case.
};

}  // namespace stampede
