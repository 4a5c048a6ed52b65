#pragma once

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "base/clock.h"
#include "batching/job.h"
#include "server/telemetry/method.h"

namespace stampede {

// When a call's headers came, its request had come, its last batch began, its items had run, and
// its reply was ready. Zero for a step that it never took.
struct CallTimes {
  Time start, read, started, ran, end;
};

// One sampled call. It holds nothing that was signed or decrypted.
struct CallTrace {
  std::string trace_id, parent_id;  // In hexadecimal. There may be no parent.
  std::string trace_state;

  Protocol protocol = {};
  Method method = {};
  std::string request_id, identity, peer;
  std::string key;  // Of the first item, if it named a loaded one.
  size_t items = 0;
  absl::StatusCode code = {};
  std::string reason;
  CallTimes times;
  BatchRun batch;  // Its last. The size is 0 if it joined none.
};

}  // namespace stampede
