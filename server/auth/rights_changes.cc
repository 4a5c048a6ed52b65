#include "server/auth/rights_changes.h"

#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/tls/certificate.h"

namespace stampede {
namespace {

constexpr size_t kMaxRightsBytes = 1024;
constexpr size_t kShownHashBytes = 4;

using Rights = std::set<std::pair<std::string, std::string>>;  // With their identities.

Rights RightsOf(std::span<const Rule> rules) {
  Rights rights;
  for (const Rule& rule : rules) {
    std::string terms;
    if (rule.token) {
      terms = " by the token whose hash starts " +
              absl::BytesToHexString(AsText(*rule.token).substr(0, kShownHashBytes));
    }
    if (rule.jwt) {
      terms = absl::StrCat(" by a JWT from ", rule.jwt->issuer, " of ", rule.jwt->subject, " for ",
                           rule.jwt->audience);
    }
    if (rule.max_rate != Quota::kAnyRate)
      absl::StrAppend(&terms, " at ", rule.max_rate, " a second");
    if (rule.expiry != absl::InfiniteFuture())
      absl::StrAppend(&terms, " until ", FormatUtc(rule.expiry));
    for (const Permission permission : rule.permissions) {
      for (const std::string& key : rule.keys) {
        rights.emplace(rule.identity, absl::StrCat(PermissionName(permission), " on ", key, terms));
      }
    }
  }
  return rights;
}

void AppendMissing(const Rights& these, const Rights& from, bool gained,
                   std::vector<RightsChange>& changes) {
  for (const auto& right : these) {
    if (from.contains(right)) continue;
    const auto& [identity, text] = right;
    RightsChange* last = changes.empty() ? nullptr : &changes.back();
    if (last != nullptr && last->identity == identity && last->gained == gained &&
        last->rights.size() + text.size() + 2 <= kMaxRightsBytes) {
      absl::StrAppend(&last->rights, "; ", text);
    } else {
      changes.push_back({identity, gained, text});
    }
  }
}

}  // namespace

std::vector<RightsChange> CompareRules(std::span<const Rule> before, std::span<const Rule> after) {
  const Rights old_rights = RightsOf(before), new_rights = RightsOf(after);
  std::vector<RightsChange> changes;
  AppendMissing(old_rights, new_rights, /*gained=*/false, changes);
  AppendMissing(new_rights, old_rights, /*gained=*/true, changes);
  return changes;
}

}  // namespace stampede
