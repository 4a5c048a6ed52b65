#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/audit/audit_log.h"
#include "server/auth/access_control.h"
#include "server/core/authorizer.h"

namespace stampede {

// Who is calling. The views last as long as the call.
struct Caller {
  std::string_view method;  // What it asks for, as the audit log names it.
  std::string peer;         // Its address.
  Credentials credentials;

  // Set by the gate.
  std::shared_ptr<const Grants> grants;
  uint64_t rules_version = 0;
};

// Where calls meet the access rules. Tells the audit log of every refusal. Errors are for the
// caller. Thread-safe.
class Gate {
 public:
  // With a null `access`, anyone may do anything. The arguments outlive it.
  Gate(const AccessControl* access, AuditLog& audit) : access_(access), audit_(audit) {}

  bool has_rules() const { return access_ != nullptr; }

  // Once for each call, on its headers.
  absl::Status Authenticate(Caller& caller) const;
  // Once its request has come, or a caller could keep a withdrawn right by sending slowly. Costs
  // nothing unless the rules have changed or its certificate has expired since.
  absl::Status Confirm(Caller& caller) const;

  // For a call that names no key.
  absl::Status RequireAnyRule(const Caller& caller) const;
  // For a call that names one key.
  absl::Status Require(const Caller& caller, Permission permission, std::string_view key) const;
  // For a call that names many, once an Authorizer has seen them all.
  void Record(const Caller& caller, const Denials& denials) const;

 private:
  const AccessControl* const access_;
  AuditLog& audit_;
};

}  // namespace stampede
