#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/hash/hash.h"
#include "batching/job.h"
#include "proto/wire_limits.h"

namespace stampede {

// Bounds the bytes of the calls in flight, from a request's arrival until its reply has been sent.
// A caller may hold no more than is still free, so one takes half at most and many leave some.
// Takes no lock, so each thread can overshoot by one call. Thread-safe.
class ByteBudget {
 public:
  static constexpr int64_t kBytes = int64_t{256} << 20;
  // A further amount for callers who hold nothing, so that those who never read shut nobody out.
  static constexpr int64_t kReserve = int64_t{128} << 20;
  // What a caller may hold however little is free.
  static constexpr int64_t kAllowance = 32 << 10;

  // Gives its bytes back on destruction.
  class Lease {
   public:
    Lease(ByteBudget& budget, CallerId caller, int64_t bytes)
        : budget_(budget), caller_(caller), bytes_(bytes) {
      budget_.Add(caller_, bytes_);
    }
    Lease(Lease&& other) noexcept
        : budget_(other.budget_), caller_(other.caller_), bytes_(std::exchange(other.bytes_, 0)) {}
    ~Lease() {
      if (bytes_ != 0) budget_.Add(caller_, -bytes_);
    }

   private:
    ByteBudget& budget_;
    CallerId caller_;
    int64_t bytes_;
  };

  bool HasRoom(CallerId caller, int64_t bytes) const {
    const int64_t own = HeldBy(caller);
    return own + bytes <= std::max(kAllowance, kBytes + (own == 0 ? kReserve : 0) - held());
  }
  // The same for a call whose reply's size is not yet known. A caller past its allowance needs room
  // for the largest, or each call of its flood would be decoded and padded only to be refused.
  bool MayHaveRoom(CallerId caller, int64_t bytes) const {
    return HasRoom(caller, bytes + (HeldBy(caller) > kAllowance ? int64_t{kMaxReplyBytes} : 0));
  }
  int64_t held() const { return held_.load(std::memory_order_relaxed); }

 private:
  // Callers are hashed to a fixed number of accounts, which also bounds the sum of the allowances.
  static constexpr size_t kAccounts = 4096;
  static size_t AccountOf(CallerId caller) { return absl::HashOf(caller) % kAccounts; }

  int64_t HeldBy(CallerId caller) const {
    return accounts_[AccountOf(caller)].load(std::memory_order_relaxed);
  }
  void Add(CallerId caller, int64_t bytes) {
    accounts_[AccountOf(caller)].fetch_add(bytes, std::memory_order_relaxed);
    held_.fetch_add(bytes, std::memory_order_relaxed);
  }

  std::atomic<int64_t> held_ = 0;
  std::array<std::atomic<int64_t>, kAccounts> accounts_ = {};
};

}  // namespace stampede
