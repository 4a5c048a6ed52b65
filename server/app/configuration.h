#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "batching/engine_set.h"
#include "server/audit/audit_log.h"
#include "server/auth/access_control.h"
#include "server/auth/server_tls.h"
#include "server/core/live_keys.h"
#include "server/telemetry/metrics.h"

namespace stampede {

struct ConfigurationFiles {
  std::vector<std::filesystem::path> key_folders;
  std::filesystem::path access;  // Empty to let anyone do anything.
  TlsFiles tls;                  // Empty for plaintext.
};

// All that the server reads from files: keys, access rules and certificates. Tells the audit log
// and the metrics of each change, and of each file that it refuses.
class Configuration {
 public:
  // Reads nothing yet. The references outlive it.
  Configuration(const ConfigurationFiles& files, const EngineSet& engines, Metrics& metrics,
                AuditLog& audit);

  // Once. An error has a line for every fault.
  absl::Status Load();

  // After Load, each from one thread at a time. What is refused stays as it was. Unless `at_once`,
  // a change waits until the next call has seen it too. Keys load in the background, and apply in
  // the first call after that.
  void ReloadKeys(bool at_once);
  void ReloadAccessAndTls(bool at_once);
  // Part of the last. The first call starts the fetching of their keys.
  void FollowIssuers();

  const LiveKeys& keys() const { return keys_; }
  // After Load. Null without their flags.
  const AccessControl* access() const { return access_.get(); }
  const ServerTls* tls() const { return tls_.get(); }

 private:
  void ReportKeys(const KeyReload& reload);
  void ReportAccess(std::string_view action);
  void ReportTls(std::string_view action);
  void ReportRefusal(Source source, const absl::Status& fault);

  const ConfigurationFiles& files_;
  Metrics& metrics_;
  AuditLog& audit_;
  LiveKeys keys_;
  std::unique_ptr<AccessControl> access_;
  std::unique_ptr<ServerTls> tls_;
};

}  // namespace stampede
