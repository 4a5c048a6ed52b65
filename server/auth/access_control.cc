#include "server/auth/access_control.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "rsa/hash.h"
#include "server/auth/access_file.h"
#include "server/auth/authenticator.h"

namespace stampede {
namespace {

// Ten thousand rules, as indented JSON in UTF-16, with room to spare.
constexpr size_t kMaxAccessFileSize = size_t{16} << 20;

std::string HexSha256(ByteView contents) {
  DigestBuffer buffer;
  return absl::BytesToHexString(AsText(Digest(Hash::kSha256, contents, buffer)));
}

std::vector<Rule> Unexpired(std::vector<Rule> rules, absl::Time now) {
  std::erase_if(rules, [&](const Rule& rule) { return rule.expiry <= now; });
  return rules;
}

std::shared_ptr<jwt::Issuer> FindIssuer(std::span<const std::shared_ptr<jwt::Issuer>> issuers,
                                        std::string_view name) {
  const auto found = std::ranges::find_if(
      issuers, [&](const auto& issuer) { return issuer->source().issuer == name; });
  return found == issuers.end() ? nullptr : *found;
}

}  // namespace

// What one reading of the file gave, less the rules that had expired at some time.
struct AccessControl::Generation {
  Generation(std::vector<Rule> all, Issuers named, std::string hash, absl::Time now)
      : rules(Unexpired(std::move(all), now)),
        issuers(std::move(named)),
        file_hash(std::move(hash)),
        authenticator(rules, issuers) {
    for (const Rule& rule : rules) first_expiry = std::min(first_expiry, rule.expiry);
  }

  // It remembers no caller.
  std::shared_ptr<const Generation> Renewed(absl::Time now) const {
    return std::make_shared<const Generation>(rules, issuers, file_hash, now);
  }

  const std::vector<Rule> rules;
  const Issuers issuers;
  const std::string file_hash;
  const Authenticator authenticator;
  absl::Time first_expiry = absl::InfiniteFuture();
};

absl::StatusOr<std::unique_ptr<AccessControl>> AccessControl::Open(Options options) {
  std::unique_ptr<AccessControl> access(new AccessControl(std::move(options)));
  if (const absl::StatusOr<bool> read = access->Reload(); !read.ok()) return read.status();
  access->reported_ = access->current_.Get();
  return access;
}

AccessControl::AccessControl(Options options)
    : options_(std::move(options)), watch_(kMaxAccessFileSize) {}

AccessControl::~AccessControl() = default;

GrantsOrError AccessControl::Authenticate(const Credentials& credentials, absl::Time now) const {
  if (std::optional<GrantsOrError> grants = AuthenticateAtOnce(credentials, now))
    return *std::move(grants);
  return current_.Get()->authenticator.ByJwt(credentials.authorization, now);
}

std::optional<GrantsOrError> AccessControl::AuthenticateAtOnce(const Credentials& credentials,
                                                               absl::Time now) const {
  if (credentials.authorization_headers > 1) {
    return absl::UnauthenticatedError("the call has several authorization headers; send one");
  }
  if (credentials.authorization_headers == 1) {
    return current_.Get()->authenticator.ByToken(credentials.authorization, now);
  }
  if (!options_.has_client_ca) return absl::UnauthenticatedError("the call has no bearer token");
  if (credentials.certificate.empty()) {
    return absl::UnauthenticatedError("the call has no client certificate and no bearer token");
  }
  return current_.Get()->authenticator.ByCertificate(credentials.certificate, now);
}

// FAILED_PRECONDITION if the fault is in a file that it names.
AccessControl::Reading AccessControl::Read(const FileWatch& watch,
                                           const std::filesystem::path& file, const Issuers& known,
                                           absl::Time now) {
  const absl::StatusOr<SecretBytes> contents = watch.Read(file);
  if (!contents.ok()) return contents.status();
  absl::StatusOr<AccessFile> parsed = ParseAccessFile(AsText(*contents));
  if (!parsed.ok()) return parsed.status();
  Issuers issuers;
  for (jwt::KeySource& source : parsed->issuers) {
    for (std::filesystem::path* path : {&source.jwks_file, &source.ca_file, &source.token_file}) {
      if (!path->empty()) *path = file.parent_path() / *path;
    }
    const std::shared_ptr<jwt::Issuer> last = FindIssuer(known, source.issuer);
    // One that is in force is not opened again, so that its faults hold up no revocation.
    const auto issuer =
        last != nullptr && last->source() == source ? last : jwt::Issuer::Open(source);
    if (!issuer.ok()) return absl::FailedPreconditionError(issuer.status().message());
    issuers.push_back(*issuer);
  }
  return std::make_shared<const Generation>(std::move(parsed->rules), std::move(issuers),
                                            HexSha256(*contents), now);
}

absl::StatusOr<bool> AccessControl::Reload(bool at_once, absl::Time now) {
  // First, so that a file which is refused, or never settles, keeps no rule alive.
  const std::shared_ptr<const Generation> last = current_.Get();
  const bool expires = last != nullptr && last->first_expiry <= now;
  if (expires) Install(last, now);
  if (watch_.Changed(options_.file)) {
    next_ = std::async(std::launch::async, Read, watch_, options_.file,
                       last != nullptr ? last->issuers : Issuers(), now);
    if (!at_once) return expires;
  }
  if (!next_.valid()) return expires;
  const Reading next = next_.get();
  const bool misses = absl::IsFailedPrecondition(next.status());
  if (misses || absl::IsAborted(next.status()))
    watch_ = FileWatch(kMaxAccessFileSize);  // Look again.
  if (std::exchange(last_outcome_, next.status()) == next.status() && misses) return expires;
  if (!next.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--access ", FileFault(options_.file, next.status().message()).message()));
  }
  // Only now, since a key may have been withdrawn while the file settled.
  for (const std::shared_ptr<jwt::Issuer>& issuer : last != nullptr ? last->issuers : Issuers()) {
    if (const auto heir = FindIssuer((*next)->issuers, issuer->source().issuer))
      heir->Succeed(*issuer);
  }
  Install(*next, now);
  return true;
}

void AccessControl::Install(const std::shared_ptr<const Generation>& next, absl::Time now) {
  current_.Set(next->first_expiry > now ? next : next->Renewed(now));
  ++version_;
}

std::vector<absl::Status> AccessControl::FollowIssuers(absl::Time now) {
  const std::shared_ptr<const Generation> last = current_.Get();
  std::vector<absl::Status> faults;
  for (const std::shared_ptr<jwt::Issuer>& issuer : last->issuers) {
    issuer->Follow();
    jwt::Issuer::News news = issuer->TakeNews();
    if (news.withdrew_a_key) Install(last->Renewed(now), now);
    if (!news.fault.ok()) faults.push_back(std::move(news.fault));
  }
  return faults;
}

std::vector<RightsChange> AccessControl::TakeChanges() {
  const std::shared_ptr<const Generation> before = std::exchange(reported_, current_.Get());
  return before == reported_ ? std::vector<RightsChange>()
                             : CompareRules(before->rules, reported_->rules);
}

std::span<const Rule> AccessControl::rules() const { return current_.Get()->rules; }

std::string AccessControl::Describe() const {
  const std::shared_ptr<const Generation> now = current_.Get();
  return absl::StrCat(now->rules.size(), now->rules.size() == 1 ? " rule" : " rules",
                      "; the file's SHA-256 is ", now->file_hash);
}

}  // namespace stampede
