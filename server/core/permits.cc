#include "server/core/permits.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "batching/share.h"
#include "server/core/errors.h"

namespace stampede {
namespace {

absl::Status Refusal(std::string_view cause) {
  return Error(reason::kQueueFull, cause, "; back off and try again");
}

}  // namespace

void Permits::Ask(Permit& permit, const Claim& claim, Verdict verdict) {
  permit.permits_ = this;
  permit.claim_ = claim;
  std::unique_lock lock(mutex_);
  Account& account = accounts_[claim.caller];
  const absl::Status status =
      account.unread_calls < limits_.unread_calls
          ? Judge(claim, account)
          : Refusal("too many of the caller's calls are waiting to be read");
  if (status.ok()) {
    Charge(permit, account, limits_.bytes_per_call);
    ++account.unread_calls;
    if (account.reads == limits_.reads) {
      permit.verdict_ = std::move(verdict);
      account.waiting.push_back(&permit);
      return;
    }
    ++account.reads;
    permit.reading_ = true;
  } else if (account.bytes == 0) {
    accounts_.erase(claim.caller);
  }
  lock.unlock();
  std::move(verdict)(status);
}

absl::Status Permits::Judge(const Claim& claim, const Account& account) const {
  if (bytes_ >= limits_.most_bytes ||
      !WithinShare(account.bytes, bytes_, limits_.bytes, std::ssize(accounts_))) {
    return Refusal("too many bytes of requests and unread replies are in flight");
  }
  if (claim.needs_engine && !dispatcher_.HasRoom(claim.caller)) {
    return Refusal("the caller's share of the queue is full");
  }
  return absl::OkStatus();
}

void Permits::Charge(Permit& permit, Account& account, int64_t bytes) {
  permit.bytes_ += bytes;
  account.bytes += bytes;
  bytes_ += bytes;
}

void Permits::EndRead(Permit& permit, int64_t bytes) {
  absl::InlinedVector<std::pair<Verdict, absl::Status>, 1> verdicts;
  std::unique_lock lock(mutex_);
  Account& account = accounts_[permit.claim_.caller];
  Charge(permit, account, bytes);
  --account.unread_calls;
  --account.reads;
  for (; account.reads < limits_.reads && !account.waiting.empty(); account.waiting.pop_front()) {
    Permit& next = *account.waiting.front();
    verdicts.emplace_back(std::move(next.verdict_), Judge(next.claim_, account));
    next.reading_ = verdicts.back().second.ok();
    next.reading_ ? ++account.reads : --account.unread_calls;
  }
  lock.unlock();
  for (auto& [verdict, status] : verdicts) std::move(verdict)(status);
}

void Permits::Release(Permit& permit) {
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find(permit.claim_.caller);
  Charge(permit, account->second, -permit.bytes_);
  if (account->second.bytes == 0) accounts_.erase(account);
}

int64_t Permits::bytes_in_flight() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

void Permit::EndRead(int64_t bytes) {
  if (std::exchange(reading_, false)) permits_->EndRead(*this, bytes);
}

Permit::~Permit() {
  EndRead();
  if (bytes_ > 0) permits_->Release(*this);
}

}  // namespace stampede
