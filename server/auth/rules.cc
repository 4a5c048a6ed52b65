#include "server/auth/rules.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace stampede {

Rules::Rules(std::span<const Rule> rules) {
  absl::flat_hash_map<TokenHash, std::shared_ptr<Grants::Keys>> keys_by_token;
  const auto slot_for = [&](const Rule& rule) -> std::shared_ptr<Grants::Keys>& {
    if (rule.token) return keys_by_token[*rule.token];
    if (rule.jwt) {
      JwtSubject& subject = by_jwt_[{rule.jwt->issuer, rule.jwt->subject}];
      subject.identity = rule.identity;
      return subject.by_audience[rule.jwt->audience];
    }
    if (absl::StrContains(rule.identity, ':')) return by_uri_[rule.identity];
    return by_dns_name_[absl::AsciiStrToLower(rule.identity)];
  };
  for (const Rule& rule : rules) {
    if (rule.max_rate == Quota::kAnyRate) continue;
    const bool is_dns_name = rule.names_a_certificate() && !absl::StrContains(rule.identity, ':');
    const std::string identity = is_dns_name ? absl::AsciiStrToLower(rule.identity) : rule.identity;
    const uint32_t lowest = std::min(MaxRateOf(identity), rule.max_rate);
    max_rates_[identity] = lowest;
  }
  for (const Rule& rule : rules) {
    std::shared_ptr<Grants::Keys>& keys = slot_for(rule);
    if (keys == nullptr) keys = std::make_shared<Grants::Keys>();
    for (const Permission permission : rule.permissions) {
      for (const std::string& key : rule.keys) (*keys)[static_cast<size_t>(permission)].Add(key);
    }
    if (!rule.token) continue;
    by_token_[*rule.token] = std::make_shared<Grants>(Grants(
        rule.identity, {keys}, absl::InfiniteFuture(), {rule.identity, MaxRateOf(rule.identity)}));
  }
}

uint32_t Rules::MaxRateOf(const std::string& identity) const {
  const auto found = max_rates_.find(identity);
  return found == max_rates_.end() ? Quota::kAnyRate : found->second;
}

std::shared_ptr<const Grants> Rules::ForToken(const TokenHash& token) const {
  // The lookup's time can tell something of a hash, which tells nothing of its token.
  const auto found = by_token_.find(token);
  return found == by_token_.end() ? nullptr : found->second;
}

std::shared_ptr<const Grants> Rules::ForJwt(const jwt::Token& token) const {
  const auto found = by_jwt_.find({token.issuer, token.subject});
  if (found == by_jwt_.end()) return nullptr;
  const JwtSubject& subject = found->second;
  std::vector<std::shared_ptr<const Grants::Keys>> parts;
  for (const auto& [audience, keys] : subject.by_audience) {
    if (std::ranges::count(token.audiences, audience) > 0) parts.push_back(keys);
  }
  if (parts.empty()) return nullptr;
  return std::make_shared<Grants>(subject.identity, std::move(parts), token.expiry,
                                  Quota{subject.identity, MaxRateOf(subject.identity)});
}

std::shared_ptr<const Grants> Rules::ForCertificate(std::span<const std::string> uris,
                                                    std::span<const std::string> dns_names,
                                                    absl::Time expiry) const {
  // Logs show the first name that a rule has, or else the first of all.
  std::string identity = uris.empty() ? dns_names.front() : uris.front();
  std::vector<std::shared_ptr<const Grants::Keys>> parts;
  Quota quota;
  const auto look_up = [&](const KeysByName& rules, const std::string& name) {
    const auto found = rules.find(name);
    if (found == rules.end()) return;
    if (parts.empty()) identity = name;
    parts.push_back(found->second);
    if (MaxRateOf(name) < quota.rate) quota = {name, MaxRateOf(name)};
  };
  for (const std::string& uri : uris) look_up(by_uri_, uri);
  for (const std::string& name : dns_names) look_up(by_dns_name_, absl::AsciiStrToLower(name));
  return std::make_shared<Grants>(std::move(identity), std::move(parts), expiry, std::move(quota));
}

}  // namespace stampede
