#pragma once

#include <chrono>
#include <string_view>

#include "absl/log/log.h"
#include "base/clock.h"
#include "server/telemetry/metrics.h"

namespace stampede {

// Counts them all, and logs the first few of each ten seconds, since any stranger can cause one.
class HandshakeFailures {
 public:
  explicit HandshakeFailures(Metrics& metrics) : metrics_(&metrics) {}

  void operator()(std::string_view peer, std::string_view cause) {
    metrics_->RecordFailedHandshake();
    if (const Time now = Clock().Now(); now >= renewal_) {
      renewal_ = now + std::chrono::seconds(10);
      lines_left_ = 10;
    }
    if (lines_left_ == 0) return;
    --lines_left_;
    LOG(WARNING) << "The TLS handshake with " << peer << " failed: " << cause
                 << (lines_left_ == 0 ? ". For up to 10 s, others are only counted" : "");
  }

 private:
  Metrics* metrics_;
  Time renewal_;
  int lines_left_ = 0;
};

}  // namespace stampede
