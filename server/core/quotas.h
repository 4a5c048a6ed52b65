#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/clock.h"
#include "server/auth/grants.h"

namespace stampede {

// Holds each identity to its rules' `max_rate`, with a second's burst, across ports and reloads. A
// batch larger than the burst passes whenever one item would, and is then paid off. A
// caller with no limit takes no lock. Thread-safe.
class Quotas {
 public:
  // Charges for all the items or none. The error is for the caller, and says when to retry.
  absl::Status Spend(const Grants& grants, size_t items, Time now);
  // Whether one item could pass.
  absl::Status Check(const Grants& grants, Time now);

 private:
  absl::Status Judge(const Grants& grants, size_t items, bool charge, Time now);

  // In billionths of an item, so that a nanosecond pays off a whole number. A new rate applies to
  // what is owed already.
  struct Account {
    int64_t spent = 0;
    Time at;
  };

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Account> accounts_;  // Only rules' identities get here.
};

}  // namespace stampede
