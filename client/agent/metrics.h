#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "base/clock.h"

namespace stampede::agent {

enum class Protocol : uint8_t { kPkcs11, kGrpc, kKubernetes };
enum class Operation : uint8_t { kSign, kVerify, kEncrypt, kDecrypt, kBlindSign, kOther };

// Every series exists from the start. Thread-safe.
class Metrics {
 public:
  Metrics();

  // For one item, or one question, that came at `start`.
  void Record(Protocol protocol, Operation operation, const absl::Status& status, Time start);
  void SetServerUp(bool up) { server_up_->Set(up ? 1 : 0); }

  // In Prometheus's text format.
  std::string Scrape() const;

 private:
  static constexpr std::array kProtocols = {"pkcs11", "grpc", "kubernetes"};
  static constexpr std::array kOperations = {"sign",    "verify",     "encrypt",
                                             "decrypt", "blind_sign", "other"};
  static constexpr std::array kOutcomes = {"ok", "refused", "unavailable"};

  struct Series {
    std::array<std::array<prometheus::Counter*, kOutcomes.size()>, kOperations.size()> counts;
    prometheus::Histogram* duration;
  };

  prometheus::Registry registry_;
  std::array<Series, kProtocols.size()> protocols_ = {};
  prometheus::Gauge* server_up_;
};

}  // namespace stampede::agent
