#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "server/auth/jwt/jwk_set.h"
#include "server/auth/jwt/key_source.h"

namespace stampede::jwt {

// One issuer's keys, which a thread of its own keeps current. What a failed reading would have
// replaced stays in force. Thread-safe.
class Issuer {
 public:
  struct State {
    std::shared_ptr<const JwkSet> keys = std::make_shared<JwkSet>();
    bool is_current = false;  // The last reading gave them.
  };
  // Since the last TakeNews.
  struct News {
    bool withdrew_a_key = false;
    absl::Status fault;  // Each is told once, however long it lasts.
  };

  explicit Issuer(KeySource source) : source_(std::move(source)) {}

  const KeySource& source() const { return source_; }
  State state() const;
  News TakeNews();

  // Starts the readings, unless they have started.
  void Follow();
  // Runs `then`, which is quick, after a reading that has yet to start, or else on destruction.
  // That reading comes early, but however many ask, the issuer sees one in two seconds at most.
  void AfterNextReading(absl::AnyInvocable<void() &&> then);

 private:
  void Run(const std::stop_token& stop);
  // With `mutex_` held.
  void Apply(absl::StatusOr<JwkSet> reading);

  const KeySource source_;
  mutable std::mutex mutex_;
  std::condition_variable_any asked_;
  State state_;
  News news_;
  absl::Status last_outcome_;
  std::vector<absl::AnyInvocable<void() &&>> waiting_;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace stampede::jwt
