#include "server/net/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "server/net/peer_users.h"

namespace stampede {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
// How long a peer may leave data unacknowledged.
constexpr int kDeadPeerMilliseconds = 20'000;
// Also how often a thread looks whether to stop, where a shutdown does not wake it.
constexpr int kPauseMilliseconds = 100;
// One question to the kernel covers so many connections. Until then they use reserved descriptors.
constexpr size_t kUsersAtOnce = Connections::kReservedDescriptors / 4;

void SetOption(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof(value));
}

// -1 with errno on failure.
int Listen(const sockaddr* address, socklen_t size) {
  const int listening = socket(address->sa_family, SOCK_STREAM | kSocketFlags, 0);
  if (listening < 0) return -1;
  SetOption(listening, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address->sa_family == AF_INET6) SetOption(listening, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listening, address, size) == 0 && listen(listening, SOMAXCONN) == 0) return listening;
  const int error = errno;
  close(listening);
  errno = error;
  return -1;
}

std::vector<int> ListenOnPath(const std::string& path) {
  sockaddr_un unix_address = {.sun_family = AF_UNIX};
  path.copy(unix_address.sun_path, sizeof(unix_address.sun_path) - 1);
  const auto* address = reinterpret_cast<const sockaddr*>(&unix_address);
  const int probe = socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0);
  const bool dead = connect(probe, address, sizeof(unix_address)) != 0 && errno == ECONNREFUSED;
  close(probe);
  if (std::error_code error; dead && std::filesystem::is_socket(path, error)) unlink(path.c_str());
  const int listening = Listen(address, sizeof(unix_address));
  return listening < 0 ? std::vector<int>() : std::vector{listening};
}

// Sets `port` if it is 0. Passes over the addresses that are not this machine's.
std::vector<int> ListenOnHost(const std::string& host, int& port) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::vector<int> sockets;
  absl::flat_hash_set<std::string> tried;  // A hosts file may list an address twice.
  for (addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    if (!tried.emplace(reinterpret_cast<char*>(entry->ai_addr), entry->ai_addrlen).second) continue;
    // Both families keep the port in the same place.
    in_port_t& entrys_port = reinterpret_cast<sockaddr_in*>(entry->ai_addr)->sin_port;
    entrys_port = htons(port);
    if (const int listening = Listen(entry->ai_addr, entry->ai_addrlen); listening >= 0) {
      sockets.push_back(listening);
      getsockname(listening, entry->ai_addr, &entry->ai_addrlen);
      port = ntohs(entrys_port);
    } else if (errno == EADDRINUSE) {
      for (const int other : sockets) close(other);
      return {};
    }
  }
  return sockets;
}

std::vector<int> ListenOn(Address& address) {
  if (address.is_unix()) return ListenOnPath(address.unix_path);
  const bool wildcard = address.host == "0.0.0.0" || address.host == "::";
  std::vector<int> sockets = ListenOnHost(wildcard ? "::" : address.host, address.port);
  // The machine may have no IPv6.
  return wildcard && sockets.empty() ? ListenOnHost("0.0.0.0", address.port) : sockets;
}

// The connections that wait, up to `most`. If there is none, it has paused.
std::vector<int> Accept(int listening, size_t most) {
  std::vector<int> connections;
  while (connections.size() < most) {
    const int accepted = accept4(listening, nullptr, nullptr, kSocketFlags);
    if (accepted < 0) break;
    SetOption(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
    SetOption(accepted, IPPROTO_TCP, TCP_USER_TIMEOUT, kDeadPeerMilliseconds);
    connections.push_back(accepted);
  }
  if (connections.empty()) {
    // For want of a descriptor or of memory, the socket would be ready again at once.
    pollfd ready = {.fd = errno == EAGAIN ? listening : -1, .events = POLLIN};
    poll(&ready, 1, kPauseMilliseconds);
  }
  return connections;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(Address address) {
  std::vector<int> sockets = ListenOn(address);
  if (sockets.empty()) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", address.ToString(), "; it is in use, or ",
        address.is_unix() ? "its folder is missing or not writable" : "not this machine's"));
  }
  return std::unique_ptr<Listener>(new Listener(std::move(address), std::move(sockets)));
}

void Listener::Start(const std::function<void(int, int)>& take, bool ask_for_users) {
  for (const int listening : sockets_) {
    threads_.emplace_back([=, this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const std::vector<int> accepted = Accept(listening, ask_for_users ? kUsersAtOnce : 1);
        std::vector<std::optional<uid_t>> users;
        if (ask_for_users) users = PeerUsers(accepted);
        for (size_t i = 0; i < accepted.size(); ++i) {
          const int descriptor = connections_.Add(accepted[i], port_);
          if (descriptor < 0) continue;
          if (ask_for_users) connections_.SetUser(descriptor, users[i]);
          take(listening, descriptor);
        }
      }
    });
  }
}

void Listener::Close() {
  if (sockets_.empty()) return;
  for (std::jthread& thread : threads_) thread.request_stop();
  // First, or it could be the next server's file.
  if (address_.is_unix()) unlink(address_.unix_path.c_str());
  for (const int listening : sockets_) shutdown(listening, SHUT_RDWR);
  threads_.clear();
  for (const int listening : std::exchange(sockets_, {})) close(listening);
}

}  // namespace stampede
