#pragma once

#include <cstdint>
#include <list>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "batching/dispatcher.h"

namespace stampede {

// What a call shows of itself on its headers.
struct Claim {
  CallerId caller = 0;
  bool needs_engine = false;
};

struct PermitLimits {
  // Of the calls in flight, from their headers until their replies have left. Callers share them.
  int64_t bytes = int64_t{128} << 20;
  // Past this nobody gets a permit. It bounds a crowd: no one caller's overshoot can reach it.
  int64_t most_bytes = int64_t{1280} << 20;
  // What a call counts besides its request and its reply, so that tiny calls are bounded too.
  int64_t bytes_per_call = 4 << 10;
  // A request's size shows only once it is read, so these bound how far a caller overshoots.
  int unread_calls = 2048;
  int reads = 128;  // Of those, at once. Fewer would leave a GPU idle in a flood.
};

// Public operations wait far longer than others, so they have permits of their own.
inline constexpr PermitLimits kPublicLimits = {
    .bytes = int64_t{32} << 20, .most_bytes = int64_t{320} << 20, .unread_calls = 512, .reads = 16};

class Permit;

// Decides on its headers whether a call is read: it is while its caller's calls, bytes and queued
// work are within their shares. Every count is exact. A caller's calls are read a few at a
// time, and those that wait for that are judged again at their turn. Thread-safe; never blocks.
class Permits {
 public:
  // OK means that the request may be read. An error is for the caller.
  using Verdict = absl::AnyInvocable<void(const absl::Status&) &&>;

  // `dispatcher` outlives it, and it outlives every permit.
  explicit Permits(const Dispatcher& dispatcher, PermitLimits limits = {})
      : dispatcher_(dispatcher), limits_(limits) {}

  // Runs `verdict` once, now or on the thread that ends an earlier read. Until then `permit` lives.
  void Ask(Permit& permit, const Claim& claim, Verdict verdict);

  int64_t bytes_in_flight() const;

 private:
  friend class Permit;

  struct Account {
    int64_t bytes = 0;  // Positive, or the account is gone.
    int unread_calls = 0;
    int reads = 0;
    std::list<Permit*> waiting;  // Oldest first.
  };

  void EndRead(Permit& permit, int64_t bytes);
  void Release(Permit& permit);
  // These hold `mutex_`.
  absl::Status Judge(const Claim& claim, const Account& account) const;
  void Charge(Permit& permit, Account& account, int64_t bytes);

  const Dispatcher& dispatcher_;
  const PermitLimits limits_;

  mutable std::mutex mutex_;
  absl::flat_hash_map<CallerId, Account> accounts_;
  int64_t bytes_ = 0;
};

// One call's hold on its caller's share, which destruction gives back. Thread-compatible.
class Permit {
 public:
  Permit() = default;
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit();

  // Says that the request has been read, or never will be, and what it and its reply measure. The
  // caller's next call then has its verdict. Only the first time counts.
  void EndRead(int64_t bytes = 0);

 private:
  friend class Permits;

  Permits* permits_ = nullptr;
  Claim claim_;
  Permits::Verdict verdict_;
  int64_t bytes_ = 0;
  bool reading_ = false;
};

}  // namespace stampede
