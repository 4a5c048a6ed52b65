#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace stampede {

// The inode, which tells one socket from another. 0 unless `descriptor` is an open socket.
ino_t SocketAt(int descriptor);
// HOST:PORT or [IPV6]:PORT. Empty unless it is a TCP connection.
std::string PeerOf(int descriptor);

// Keeps connections below a descriptor's number, by cutting off the oldest that has shown
// no identity, or if all have, the oldest. The kernel gives out the lowest free number, so one at
// the ceiling means that there is no room below, and nobody has to report a close. Thread-safe.
class Connections {
 public:
  // For reloads, the HTTP port and the log.
  static constexpr int kReservedDescriptors = 256;

  // By default it stays that far below the process's limit on open files, as that is at the time,
  // but uses at least half of it.
  explicit Connections(std::optional<int> ceiling = std::nullopt) : ceiling_(ceiling) {}

  // Descriptors are the process's, so all its ports share this one.
  static Connections& OfProcess();

  // One peer's address can serve a connection to each port, so `port` tells those apart.

  // Takes a new connection, and gives back its descriptor, which may have moved. -1 if no room
  // could be made. May wait a moment for the owner of another to close it.
  int Add(int descriptor, std::string_view port = {});

  // Says that the connection from HOST:PORT or [IPV6]:PORT has shown an identity. The clients of a
  // Unix socket have no address, so they go by age alone.
  void Vouch(std::string_view peer, std::string_view port = {});

  // Notes who owns the other end of a connection that has just been added. A call tells only its
  // peer, so any older connection from the same address and port is cut off.
  void SetUser(int descriptor, std::optional<uid_t> user);
  std::optional<uid_t> UserOf(std::string_view peer, std::string_view port = {});

  void CutOffAll();

 private:
  struct Connection {
    ino_t socket = 0;     // Tells whether its descriptor is still its own.
    std::string peer;     // With the port, as in `vouched_` and `owners_`.
    uint64_t number = 0;  // In order of arrival.
  };

  struct Owner {
    int descriptor = -1;
    std::optional<uid_t> user;
  };

  // Holds `mutex_`.
  void Forget(int descriptor);
  // False if there is none.
  bool CutOffOne();

  const std::optional<int> ceiling_;
  std::shared_mutex mutex_;
  // With closed ones, until their descriptors are used again.
  absl::flat_hash_map<int, Connection> by_descriptor_;
  absl::flat_hash_set<std::string> vouched_;
  absl::flat_hash_map<std::string, Owner> owners_;  // By peer. All are in `by_descriptor_`.
  uint64_t arrivals_ = 0;
};

}  // namespace stampede
