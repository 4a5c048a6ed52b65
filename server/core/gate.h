#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/audit/audit_log.h"
#include "server/auth/access_control.h"
#include "server/core/authorizer.h"
#include "server/core/jwt_queue.h"

namespace stampede {

// Who is calling. The views last as long as the call.
struct Caller {
  std::string_view method;  // What it asks for, as the audit log names it.
  std::string peer;         // Its address.
  Credentials credentials;
  std::optional<uid_t> user;  // Who owns its socket, if the gate asks and the kernel says.

  // Set by the gate.
  std::shared_ptr<const Grants> grants;
  uint64_t rules_version = 0;
};

// Where calls meet the access rules. Tells the audit log of every denial. Errors are for the
// caller. Thread-safe.
class Gate {
 public:
  // With a null `access`, `own_user` and root may do anything, or without that too, anyone may. The
  // arguments outlive it.
  Gate(const AccessControl* access, AuditLog& audit, std::optional<uid_t> own_user = std::nullopt)
      : access_(access), audit_(audit), own_user_(own_user) {}

  // Whether it goes by a caller's `user`.
  bool asks_for_user() const { return access_ == nullptr && own_user_.has_value(); }
  bool admits_anyone() const { return access_ == nullptr && !own_user_.has_value(); }

  // Once for each call, on its headers. Nothing if it has a JWT that has yet to be verified.
  std::optional<absl::Status> Authenticate(Caller& caller) const;
  // Then this, which calls `done` once, on any thread. If the caller `has_left` when its turn
  // comes, nothing is verified, or closed connections could pile up work.
  void AuthenticateInTurn(Caller& caller, ConnectionId connection, std::function<bool()> has_left,
                          absl::AnyInvocable<void(absl::Status) &&> done) const;
  // Once its request has come, or a caller could keep a withdrawn right by sending slowly. Costs
  // nothing unless the rules have changed or its credential has expired since.
  absl::Status Confirm(Caller& caller) const;

  // For a call that names no key.
  absl::Status RequireAnyRule(const Caller& caller) const;
  // For a call that names one key.
  absl::Status Require(const Caller& caller, Permission permission, std::string_view key) const;
  // For a call that names many, once an Authorizer has seen them all.
  void Record(const Caller& caller, const Denials& denials) const;

 private:
  absl::Status Adopt(Caller& caller, GrantsOrError grants) const;
  absl::Status RefuseUser(const Caller& caller) const;

  const AccessControl* const access_;
  AuditLog& audit_;
  const std::optional<uid_t> own_user_;
  mutable JwtQueue jwts_;
};

}  // namespace stampede
