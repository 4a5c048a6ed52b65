#pragma once

#include <atomic>
#include <cstdint>

namespace stampede {

// A modulus's hold on its purpose, which its first use makes final. Of a first use and a withdrawal
// that race, exactly one succeeds. Thread-safe, with one thread that withdraws.
class PurposeClaim {
 public:
  // Before each private operation, which false forbids. Only the first writes.
  bool Use() {
    State state = state_.load();
    if (state == State::kUnused && state_.compare_exchange_strong(state, State::kUsed)) return true;
    return state == State::kUsed;
  }

  // False if the key has been used.
  bool Withdraw() {
    State state = State::kUnused;
    return state_.compare_exchange_strong(state, State::kWithdrawn) || state == State::kWithdrawn;
  }
  // Undoes a Withdraw that succeeded.
  void Restore() {
    State state = State::kWithdrawn;
    state_.compare_exchange_strong(state, State::kUnused);
  }

 private:
  enum class State : uint8_t { kUnused, kUsed, kWithdrawn };

  std::atomic<State> state_ = State::kUnused;
};

}  // namespace stampede
