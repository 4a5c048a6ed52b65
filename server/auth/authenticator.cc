#include "server/auth/authenticator.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/tls/certificate.h"

namespace stampede {
namespace {

constexpr std::string_view kScheme = "Bearer ";
// 16,384 certificates in all. Only those that the client CA has signed get here.
constexpr size_t kMaxCachedPerShard = 1024;
// The end of a PEM certificate is its signature, so it is as good as random.
constexpr size_t kBytesThatPickAShard = 64;

}  // namespace

absl::StatusOr<std::shared_ptr<const Grants>> Authenticator::ByToken(
    std::string_view authorization) const {
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError("the authorization header is not `Bearer TOKEN`");
  }
  std::shared_ptr<const Grants> grants =
      rules_.ForToken(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  if (grants == nullptr) return absl::UnauthenticatedError("the bearer token is not known");
  return grants;
}

absl::StatusOr<std::shared_ptr<const Grants>> Authenticator::ByCertificate(std::string_view pem,
                                                                           absl::Time now) const {
  std::shared_ptr<const Grants> grants = GrantsOf(pem);
  if (grants == nullptr) {
    return absl::UnauthenticatedError(
        "the client certificate has no URI or DNS name; its common name does not count");
  }
  if (now > grants->expiry()) {
    return absl::UnauthenticatedError(absl::StrCat("the client certificate expired at ",
                                                   FormatUtc(grants->expiry()),
                                                   "; reconnect with a new one"));
  }
  return grants;
}

std::shared_ptr<const Grants> Authenticator::GrantsOf(std::string_view pem) const {
  const std::string_view end = pem.substr(pem.size() - std::min(pem.size(), kBytesThatPickAShard));
  CacheShard& shard = cache_[std::hash<std::string_view>()(end) % cache_.size()];
  std::unique_lock lock(shard.mutex);
  if (const auto found = shard.by_pem.find(pem); found != shard.by_pem.end()) return found->second;
  lock.unlock();
  std::shared_ptr<const Grants> grants = Parse(pem);
  lock.lock();
  if (shard.by_pem.size() >= kMaxCachedPerShard) shard.by_pem.clear();
  shard.by_pem.emplace(pem, grants);
  return grants;
}

std::shared_ptr<const Grants> Authenticator::Parse(std::string_view pem) const {
  const absl::StatusOr<std::vector<Certificate>> chain = Certificate::ParseAll(AsBytes(pem));
  if (!chain.ok()) return {};
  const Certificate& certificate = chain->front();
  const std::vector<std::string> uris = certificate.uris(), dns_names = certificate.dns_names();
  if (uris.empty() && dns_names.empty()) return {};
  return rules_.ForCertificate(uris, dns_names, certificate.not_after());
}

}  // namespace stampede
