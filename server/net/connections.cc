#include "server/net/connections.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace stampede {
namespace {

constexpr std::chrono::microseconds kCloseInterval(100);
constexpr int kCloseLooks = 1000;

int DefaultCeiling() {
  rlimit files = {};
  PCHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
  const int limit = static_cast<int>(std::min<rlim_t>(files.rlim_cur, INT_MAX));
  return std::max(limit / 2, limit - Connections::kReservedDescriptors);
}

// False if the socket has been closed already.
bool CutOff(int descriptor, ino_t socket) {
  // Through a copy, since its owner may close it at any moment, and the number be used again.
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  const bool open = SocketAt(copy) == socket;
  if (open) shutdown(copy, SHUT_RDWR);
  close(copy);
  return open;
}

std::string AtPort(std::string_view peer, std::string_view port) {
  return peer.empty() ? "" : absl::StrCat(peer, " ", port);
}

}  // namespace

ino_t SocketAt(int descriptor) {
  struct stat file = {};
  return fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

std::string PeerOf(int descriptor) {
  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  char host[NI_MAXHOST], port[NI_MAXSERV];
  if (getpeername(descriptor, address, &size) != 0 || storage.ss_family == AF_UNIX ||
      getnameinfo(address, size, host, sizeof(host), port, sizeof(port),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "";
  }
  if (!absl::StrContains(host, '.')) return absl::StrCat("[", host, "]:", port);
  return absl::StrCat(absl::StripPrefix(host, "::ffff:"), ":", port);
}

Connections& Connections::OfProcess() {
  static absl::NoDestructor<Connections> connections;
  return *connections;
}

int Connections::Add(int descriptor, std::string_view port) {
  const int ceiling = ceiling_.value_or(DefaultCeiling());
  while (descriptor >= ceiling) {
    const int moved = CutOffOne() ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    close(std::exchange(descriptor, moved));
  }
  if (descriptor < 0) return -1;
  Connection added = {.socket = SocketAt(descriptor), .peer = AtPort(PeerOf(descriptor), port)};
  const std::lock_guard lock(mutex_);
  added.number = arrivals_++;
  vouched_.erase(added.peer);
  Forget(descriptor);
  by_descriptor_[descriptor] = std::move(added);
  return descriptor;
}

void Connections::Forget(int descriptor) {
  const auto connection = by_descriptor_.extract(descriptor);
  if (connection.empty()) return;
  const std::string& peer = connection.mapped().peer;
  const auto owner = owners_.find(peer);
  if (owner != owners_.end()) {
    if (owner->second.descriptor != descriptor) return;  // The address is a later connection's now.
    owners_.erase(owner);
  }
  vouched_.erase(peer);
}

bool Connections::CutOffOne() {
  std::unique_lock lock(mutex_);
  if (by_descriptor_.empty()) return false;
  const auto victim = std::ranges::min_element(by_descriptor_, {}, [this](const auto& entry) {
    return std::pair(vouched_.contains(entry.second.peer), entry.second.number);
  });
  const auto [descriptor, connection] = *victim;
  const bool vouched = vouched_.contains(connection.peer);
  Forget(descriptor);
  lock.unlock();

  if (CutOff(descriptor, connection.socket)) {
    LOG_EVERY_N_SEC(WARNING, 10) << "Near the limit on open files; closing the oldest connections "
                                 << (vouched ? "of known callers" : "that have shown no identity");
  }
  for (int look = 0; look < kCloseLooks && SocketAt(descriptor) == connection.socket; ++look) {
    std::this_thread::sleep_for(kCloseInterval);
  }
  return true;
}

void Connections::SetUser(int descriptor, std::optional<uid_t> user) {
  const std::lock_guard lock(mutex_);
  const auto connection = by_descriptor_.find(descriptor);
  if (connection == by_descriptor_.end() || connection->second.peer.empty()) return;
  Owner& owner = owners_[connection->second.peer];
  if (owner.descriptor >= 0) CutOff(owner.descriptor, by_descriptor_.at(owner.descriptor).socket);
  owner = {descriptor, user};
  // Such a caller needs no other identity.
  if (user == geteuid() || user == uid_t{0}) vouched_.insert(connection->second.peer);
}

std::optional<uid_t> Connections::UserOf(std::string_view peer, std::string_view port) {
  const std::shared_lock lock(mutex_);
  const auto owner = owners_.find(AtPort(peer, port));
  return owner == owners_.end() ? std::nullopt : owner->second.user;
}

void Connections::CutOffAll() {
  const std::shared_lock lock(mutex_);
  for (const auto& [descriptor, connection] : by_descriptor_) CutOff(descriptor, connection.socket);
}

void Connections::Vouch(std::string_view peer, std::string_view port) {
  if (peer.empty()) return;
  std::string name = AtPort(peer, port);
  if (const std::shared_lock lock(mutex_); vouched_.contains(name)) return;
  const std::lock_guard lock(mutex_);
  vouched_.insert(std::move(name));
}

}  // namespace stampede
