#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/clock.h"
#include "server/auth/jwt/jwk_set.h"
#include "server/auth/jwt/key_source.h"

namespace stampede::jwt {

// One issuer's keys, which a thread of its own keeps current. What a failed reading would have
// replaced stays in force. No caller waits for a reading, since a stranger could then fill the
// server with calls. Thread-safe.
class Issuer {
 public:
  // Since the last TakeNews.
  struct News {
    bool withdrew_a_key = false;
    absl::Status fault;  // Each is told once, however long it lasts.
  };

  // Reads the source's files, and asks nothing of the network.
  static absl::StatusOr<std::shared_ptr<Issuer>> Open(const KeySource& source);

  // As it comes into force. Until it has read keys of its own, it has the predecessor's.
  void Succeed(const Issuer& predecessor);

  const KeySource& source() const { return source_; }
  // UNAUTHENTICATED if it did not sign the token. An unknown key brings the next reading forward,
  // and is UNAVAILABLE unless one that began after a token first named that key ended within
  // 15 s. However many ask, the issuer sees one in two seconds at most.
  absl::Status Verify(const Token& token);
  News TakeNews();

  // Starts the readings, unless they have started. From one thread at a time.
  void Follow();

 private:
  struct Interval {
    Time began, ended;
  };

  explicit Issuer(KeySource source) : source_(std::move(source)) {}

  void Run(const std::stop_token& stop);
  // These two with `mutex_` held.
  absl::Status RefuseUnknownKey(const Token& token);
  void Apply(absl::StatusOr<JwkSet> reading, Time began);

  const KeySource source_;
  mutable std::mutex mutex_;
  std::condition_variable_any hurried_;
  std::shared_ptr<const JwkSet> keys_ = std::make_shared<JwkSet>();
  std::optional<Interval> last_reading_;           // Unset unless it succeeded.
  absl::flat_hash_map<size_t, Time> first_named_;  // By the hash of an unknown kid and alg.
  bool hurry_ = false;
  News news_;
  absl::Status last_outcome_;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace stampede::jwt
