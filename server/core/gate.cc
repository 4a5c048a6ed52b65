#include "server/core/gate.h"

#include <chrono>
#include <utility>

#include "absl/time/clock.h"
#include "server/core/errors.h"

namespace stampede {
namespace {

// One such wait covers a usual fetch of an issuer's keys. Four, as in the command's five attempts,
// cover the pause between two fetches as well.
constexpr std::chrono::milliseconds kFetchTime(750);

}  // namespace

std::optional<absl::Status> Gate::Authenticate(Caller& caller) const {
  if (access_ == nullptr) {
    if (own_user_ && caller.user != own_user_ && caller.user != uid_t{0}) return RefuseUser(caller);
    caller.grants = Grants::Everything();
    return absl::OkStatus();
  }
  caller.rules_version = access_->version();  // First, so that it is never newer than the grants.
  std::optional<GrantsOrError> grants =
      access_->AuthenticateAtOnce(caller.credentials, absl::Now());
  if (!grants) return std::nullopt;
  return Adopt(caller, *std::move(grants));
}

void Gate::AuthenticateInTurn(Caller& caller, ConnectionId connection,
                              std::function<bool()> has_left,
                              absl::AnyInvocable<void(absl::Status) &&> done) const {
  if (!jwts_.TakePlace(connection)) {
    return std::move(done)(
        Error(reason::kQueueFull, "too many of this connection's JWTs are waiting to be verified"));
  }
  jwts_.Run(connection, [this, &caller, has_left = std::move(has_left),
                         done = std::move(done)]() mutable {
    if (has_left()) {
      return std::move(done)(
          Error(reason::kCallerLeft, "the call was cancelled while its JWT waited"));
    }
    std::move(done)(Adopt(caller, access_->Authenticate(caller.credentials, absl::Now())));
  });
}

absl::Status Gate::Adopt(Caller& caller, GrantsOrError grants) const {
  if (grants.ok()) {
    caller.grants = *std::move(grants);
    return absl::OkStatus();
  }
  const bool may_pass_later = absl::IsUnavailable(grants.status());
  const Reason why = may_pass_later ? reason::kIssuerUnavailable : reason::kNoIdentity;
  audit_.RecordDenial({.reason = why.name,
                       .method = caller.method,
                       .peer = caller.peer,
                       .detail = grants.status().message()});
  const absl::Status error = Error(why, grants.status().message());
  return may_pass_later ? WithRetryAfter(error, kFetchTime) : error;
}

absl::Status Gate::RefuseUser(const Caller& caller) const {
  const std::string who = caller.user ? absl::StrCat("the caller is user ", *caller.user)
                                      : "the kernel does not say which user the caller is";
  audit_.RecordDenial({.reason = reason::kDenied.name,
                       .method = caller.method,
                       .peer = caller.peer,
                       .detail = who});
  return Error(reason::kDenied, who,
               ", and a server without access rules serves only its own user and root over TCP; "
               "call as one of them, or start the server with --access, or with --listen "
               "unix:PATH on a socket that the caller may write to");
}

absl::Status Gate::Confirm(Caller& caller) const {
  const bool stands = access_ == nullptr || (caller.rules_version == access_->version() &&
                                             absl::Now() <= caller.grants->expiry());
  if (stands) return absl::OkStatus();
  caller.rules_version = access_->version();
  return Adopt(caller, access_->Authenticate(caller.credentials, absl::Now()));
}

absl::Status Gate::RequireAnyRule(const Caller& caller) const {
  if (!caller.grants->empty()) return absl::OkStatus();
  audit_.RecordDenial({.reason = reason::kDenied.name,
                       .method = caller.method,
                       .peer = caller.peer,
                       .identity = caller.grants->identity()});
  return Error(reason::kDenied, "no rule names ", Quoted(caller.grants->identity()));
}

absl::Status Gate::Require(const Caller& caller, Permission permission,
                           std::string_view key) const {
  Authorizer authorizer(*caller.grants, permission);
  absl::Status status = authorizer.Check(key);
  Record(caller, authorizer.denials());
  return status;
}

void Gate::Record(const Caller& caller, const Denials& denials) const {
  if (denials.items == 0) return;
  audit_.RecordDenial({.reason = reason::kDenied.name,
                       .method = caller.method,
                       .peer = caller.peer,
                       .identity = caller.grants->identity(),
                       .key = denials.first_key,
                       .items = denials.items});
}

}  // namespace stampede
