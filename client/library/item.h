#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>

#include "client/library/call.h"
#include "client/retry_policy.h"

namespace stampede {

// One caller's operation, on its way through a lane.
struct Item {
  enum Method : uint8_t { kSign, kDecrypt, kBlindSign, kMethods };

  // Its charge against the bound on a queue, which thus bounds bytes too.
  int slots() const { return 1 + static_cast<int>(request.size() / 1024); }

  Method method = kSign;
  std::string request;  // A serialized batch of this one item. Such batches join by concatenation.
  std::chrono::steady_clock::time_point deadline;
  std::stop_token stop;
  Callback done;  // Empty once it has run.
  Attempts attempts;
};

}  // namespace stampede
