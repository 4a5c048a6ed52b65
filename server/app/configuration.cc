#include "server/app/configuration.h"

#include <chrono>
#include <string>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace stampede {
namespace {

// Long enough for a rotation to apply as a whole, and too short to make a revocation late.
constexpr std::chrono::milliseconds kReloadPatience(500);

// The audit log's subjects, by Source.
constexpr std::array<const char*, kSourceNames.size()> kSubjects = {"key", "access", "tls"};

template <class T>
void Keep(absl::StatusOr<std::unique_ptr<T>> opened, std::unique_ptr<T>& place,
          std::vector<std::string>& faults) {
  if (opened.ok()) {
    place = *std::move(opened);
  } else {
    faults.emplace_back(opened.status().message());
  }
}

std::string Describe(const Policy& policy) {
  const auto padding = [](std::string* out, Padding value) { out->append(PaddingName(value)); };
  const auto hash = [](std::string* out, Hash value) { out->append(HashName(value)); };
  return absl::StrCat(
      "purpose: ", PurposeName(policy.purpose), ", paddings: [",
      absl::StrJoin(policy.paddings, ", ", padding), "], hashes: [",
      absl::StrJoin(policy.hashes, ", ", hash), policy.retired.empty() ? "" : "], retired: [",
      absl::StrJoin(policy.retired, ", "), "], disabled: [", absl::StrJoin(policy.disabled, ", "),
      "], jwks: ", policy.jwks ? "true" : "false", policy.audits_each ? ", audit: each" : "");
}

void LogWarnings(const KeyReload& reload) {
  for (const absl::Status& warning : reload.warnings) LOG(WARNING) << warning.message();
}

void Audit(const KeyChange& change, const Snapshot& keys, AuditLog& audit) {
  const bool of_policy = change.kind == KeyChange::Kind::kPolicyChanged;
  std::string policy;
  if (of_policy || change.kind == KeyChange::Kind::kKeyAdded)
    policy = Describe(keys.Find(change.key)->policy);
  audit.RecordChange({.subject = of_policy ? "policy" : "key",
                      .action = KeyChangeName(change.kind),
                      .key = change.key,
                      .version = change.version == 0 ? std::nullopt : std::optional(change.version),
                      .kid = change.kid,
                      .detail = policy});
}

}  // namespace

Configuration::Configuration(const ConfigurationFiles& files, const EngineSet& engines,
                             Metrics& metrics, AuditLog& audit)
    : files_(files), metrics_(metrics), audit_(audit), keys_(files.key_folders, engines) {}

absl::Status Configuration::Load() {
  std::vector<std::string> faults;
  if (!files_.tls.certificate.empty()) Keep(ServerTls::Open(files_.tls), tls_, faults);
  if (!files_.access.empty()) {
    Keep(AccessControl::Open(
             {.file = files_.access, .has_client_ca = !files_.tls.client_ca.empty()}),
         access_, faults);
  }
  const KeyReload reload = keys_.Reload();
  for (const absl::Status& fault : reload.errors) faults.emplace_back(fault.message());
  if (!faults.empty()) {
    LogWarnings(reload);
    return absl::InvalidArgumentError(absl::StrJoin(faults, "\n"));
  }

  const size_t count = reload.snapshot->keys().size();
  LOG_IF(WARNING, count == 0) << "The --keys folders hold no key";
  LOG_IF(INFO, count > 0) << "Read " << count << (count == 1 ? " key" : " keys");
  ReportKeys(reload);
  if (access_ != nullptr) ReportAccess("loaded");
  if (tls_ != nullptr) ReportTls("loaded");
  return absl::OkStatus();
}

void Configuration::ReloadKeys(bool at_once) {
  ReportKeys(at_once ? keys_.Reload(kReloadPatience) : keys_.Poll());
}

void Configuration::ReloadAccessAndTls(bool at_once) {
  const auto changed = [this](Source source, const absl::StatusOr<bool>& reloaded) {
    if (!reloaded.ok()) ReportRefusal(source, reloaded.status());
    return reloaded.value_or(false);
  };
  if (access_ != nullptr) {
    if (changed(Source::kAccess, access_->Reload(at_once))) ReportAccess("changed");
    FollowIssuers();
    for (const RightsChange& change : access_->TakeChanges()) {
      audit_.RecordChange({.subject = "access",
                           .action = change.gained ? "granted" : "revoked",
                           .identity = change.identity,
                           .detail = change.rights});
    }
  }
  if (tls_ != nullptr && changed(Source::kTls, tls_->Reload(absl::Now(), at_once)))
    ReportTls("changed");
}

void Configuration::FollowIssuers() {
  if (access_ == nullptr) return;
  for (const absl::Status& fault : access_->FollowIssuers()) ReportRefusal(Source::kAccess, fault);
}

void Configuration::ReportKeys(const KeyReload& reload) {
  metrics_.RecordKeys(*reload.snapshot, reload.keys_in_error);
  for (const absl::Status& fault : reload.errors) ReportRefusal(Source::kKeys, fault);
  LogWarnings(reload);
  for (const KeyChange& change : reload.changes) Audit(change, *reload.snapshot, audit_);
}

void Configuration::ReportAccess(std::string_view action) {
  audit_.RecordChange({.subject = "access", .action = action, .detail = access_->Describe()});
}

void Configuration::ReportTls(std::string_view action) {
  metrics_.SetCertificateExpiry(tls_->expiry());
  audit_.RecordChange({.subject = "tls", .action = action, .detail = tls_->Describe()});
}

void Configuration::ReportRefusal(Source source, const absl::Status& fault) {
  metrics_.RecordReloadFailure(source);
  LOG(ERROR) << "Not reloaded: " << fault.message();
  audit_.RecordChange({.subject = kSubjects[static_cast<int>(source)],
                       .action = "refused",
                       .detail = fault.message()});
}

}  // namespace stampede
