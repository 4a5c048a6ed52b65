#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/sha256.h"
#include "server/audit/key_tally.h"
#include "server/audit/usage_counter.h"

namespace stampede {

// Something that the server serves by has changed, or was meant to. Empty fields are left out.
struct AuditChange {
  std::string_view subject;  // "key", "policy", "access" or "tls".
  std::string_view action;   // Such as "loaded", "added", "changed", "removed" or "refused".
  std::string_view identity;
  std::string_view key;
  std::optional<uint32_t> version;
  std::string_view kid;
  std::string_view detail;  // For people: what is now in force, or why it was refused.
};

// A call, or some of its items, that the caller had no right to. Empty fields are left out.
struct AuditDenial {
  std::string_view reason;    // As the caller was told.
  std::string_view method;    // The RPC.
  std::string_view peer;      // The caller's address.
  std::string_view identity;  // Empty if it has none.
  std::string_view key;       // The first that was denied.
  int items = 0;              // How many were denied.
  std::string_view detail;
};

// A line for each of one call's operations. They are made here, so that the log's lock is held only
// to chain them. Thread-compatible.
class Receipts {
 public:
  struct Call {
    std::string_view request_id, identity, peer, operation;
  };
  // None of its text is a caller's own.
  struct Item {
    std::string_view key;
    uint32_t version = 0;  // 0, with no `kid`, if the key had none to give.
    std::string_view kid;
    std::string_view padding, hash;  // Empty for no digest, but the SHA-256 of a block.
    ByteView digest;
    std::string_view outcome;
  };

  explicit Receipts(const Call& call);

  void Add(const Item& item);

 private:
  friend class AuditLog;

  std::string shared_;  // The fields that every line starts with.
  std::string own_;     // The rest of each, and its newline.
};

// Writes one JSON object a line, with its number and the SHA-256 of the line before. Any text may
// be passed: it is escaped and cut short. Never pass a key's numbers, a plaintext or a token. Owns
// no thread. Thread-safe.
class AuditLog {
 public:
  // Takes whole lines, without the last newline, and must not block. Calls do not overlap.
  using Sink = std::function<void(std::string_view lines)>;
  using Written = absl::AnyInvocable<void(bool written) &&>;

  static constexpr absl::Duration kTickInterval = absl::Milliseconds(250);
  // Of the counts. With a late tick it is still within ten seconds.
  static constexpr absl::Duration kInterval = absl::Seconds(9);

  struct Options {
    std::string replica;  // The server's name, for every line.
    // Callers with and without an identity each get this many, so strangers cannot hide the rest.
    int denials_per_second = 10;
    std::function<absl::Time()> now = absl::Now;
    // Calls back once all that the sink has taken so far has left the process, or will not soon.
    std::function<void(Written)> after_written = [](Written done) { std::move(done)(true); };
  };

  AuditLog(Sink sink, Options options);
  ~AuditLog();  // Flushes.

  // The first line and the last. A stop writes the counts first.
  void RecordStart(std::string_view version);
  void RecordStop(std::string_view cause);

  void RecordChange(const AuditChange& change);

  // Once for a call. Past the rate limit, or while the log is blocked, it is only counted.
  void RecordDenial(const AuditDenial& denial);

  // Calls `done` once, on any thread. Lines that were not written in time may be yet.
  void Record(const Receipts& receipts, Written done);

  // Once for a call. A key may repeat. `operation` is "sign", "decrypt" or "blind_sign". Writes
  // nothing, and seldom waits for another thread.
  void Count(std::string_view identity, std::string_view operation,
             std::span<const KeyTally> keys) {
    usage_.Add(identity, operation, keys);
  }

  // Call every kTickInterval. Writes the first uses of this interval, and all the counts if it is
  // over. Says once a second how many denials were suppressed.
  void Tick();

  // Writes all of that now.
  void Flush();

  // Whether the sink's backlog is full, so that no private key may be used.
  bool blocked() const { return blocked_.load(std::memory_order_relaxed); }
  void SetBlocked(bool blocked) {
    if (blocked != blocked_) blocked_ = blocked;  // Every call reads it.
  }

 private:
  class Line;

  struct DenialBudget {
    absl::Time renewal = absl::InfinitePast();
    int left = 0;
  };

  bool SpendOnDenial(bool identified, absl::Time now);
  void WriteSuppressed(absl::Time now);
  void WriteCounts(const UsageCounter::Rows& rows, absl::Time now);
  void EndInterval(absl::Time now);
  void Write(const Line& line);
  std::string Head(absl::Time time) const;
  // Adds a line to `out`, with `sink_mutex_` held.
  void Chain(std::string_view head, std::string_view fields, std::string_view rest,
             std::string& out);

  const Options options_;
  std::atomic<bool> blocked_ = false;
  UsageCounter usage_;

  std::mutex sink_mutex_;
  const Sink sink_;
  uint64_t lines_ = 0;
  Sha256Digest last_hash_ = {};

  std::mutex denials_mutex_;
  std::array<DenialBudget, 2> budgets_;  // Without an identity, and with one.
  uint64_t suppressed_ = 0;

  std::mutex interval_mutex_;
  absl::Time interval_start_, suppressed_written_ = absl::InfinitePast();
};

}  // namespace stampede
