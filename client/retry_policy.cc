#include "client/retry_policy.h"

#include <algorithm>
#include <bit>

#include "client/errors.h"

namespace stampede {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstBackoff = 10ms;
constexpr auto kLongestBackoff = 640ms;
constexpr auto kReplicaMemory = 30s;
// A new channel needs a moment to connect to all replicas, and these give it that.
constexpr int kLeastMisses = 4;
// They span a few reconnections, since a server that dies in a handshake can look the same at
// first.
constexpr int kMostRejections = 7;
// gRPC picks the replica, so reaching each takes several attempts, and one may have gone.
constexpr int kMostMissesPerReplica = 16;

}  // namespace

bool IsMiss(const absl::Status& error) {
  return absl::IsNotFound(error) || ErrorReason(error) == "KID_MISMATCH";
}

std::chrono::nanoseconds Pause(const absl::Status& error, std::chrono::nanoseconds backoff,
                               double draw) {
  return RetryAfter(error) + std::chrono::round<std::chrono::nanoseconds>(backoff * (1 + draw) / 2);
}

uint64_t RetryPolicy::NoteReplica(const std::string& peer, Clock::time_point now) {
  auto replica = std::ranges::find(replicas_, peer, &Replica::peer);
  if (replica == replicas_.end()) {
    replica = replicas_.size() < 64 ? replicas_.emplace(replicas_.end())
                                    : std::ranges::min_element(replicas_, {}, &Replica::seen);
    replica->peer = peer;
  }
  replica->seen = now;
  recent_ = 0;
  for (size_t i = 0; i < replicas_.size(); ++i) {
    if (now - replicas_[i].seen < kReplicaMemory) recent_ |= uint64_t{1} << i;
  }
  return uint64_t{1} << (replica - replicas_.begin());
}

std::optional<RetryPolicy::Clock::duration> RetryPolicy::Backoff(const absl::Status& error,
                                                                 uint64_t replica,
                                                                 Attempts& attempts,
                                                                 bool renewed) const {
  attempts.renewed = renewed && !attempts.renewed;
  if (attempts.renewed) return Clock::duration::zero();
  attempts.setback = attempts.Verdict(error);
  // A proxy's own timeout can end a call whose items have time left.
  if (IsTransient(error)) {
    attempts.rejections = ErrorReason(error) == "HANDSHAKE_FAILED" ? attempts.rejections + 1 : 0;
    if (++attempts.failures >= max_failures_ || attempts.rejections >= kMostRejections) {
      return std::nullopt;
    }
    return std::min(kFirstBackoff * (1 << std::min(attempts.failures - 1, 10)), kLongestBackoff);
  }
  if (!IsMiss(error)) return std::nullopt;
  attempts.lacking |= replica;
  ++attempts.misses;
  const bool all_lack = (recent_ & ~attempts.lacking) == 0 && attempts.misses >= kLeastMisses;
  if (all_lack || attempts.misses >= kMostMissesPerReplica * std::popcount(recent_)) {
    return std::nullopt;
  }
  return kFirstBackoff;
}

}  // namespace stampede
