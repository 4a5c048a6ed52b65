#include "client/pkcs11/agent_link.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>

namespace stampede::pkcs11 {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// How long an agent that this process has reached before may take to come back.
constexpr milliseconds kRestartPatience(2000), kConnectPause(20);
constexpr size_t kFirstRead = 1 << 10;
constexpr uint32_t kLongestTimeoutMs = 3'600'000;

struct Process {
  std::mutex mutex;  // Guards the next two.
  sockaddr_un address = {AF_UNIX, "/run/stampede-agent/agent.sock"};
  std::map<ino_t, int> sockets;
  std::atomic<uint32_t> timeout_ms = 10'000;
  std::atomic<bool> has_met_agent = false;
};

// Never destroyed, since other threads may still call while the host exits.
Process& process = *new Process;

// 0 unless it is an open socket.
ino_t InodeOf(int descriptor) {
  struct stat file = {};
  return fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

}  // namespace

bool AgentLink::Configure() {
  const std::lock_guard lock(process.mutex);
  if (const char* variable = secure_getenv("STAMPEDE_AGENT")) {
    std::string_view path = variable;
    if (!path.starts_with("unix:")) return false;
    path.remove_prefix(path.starts_with("unix:///") ? 7 : 5);
    if (path.empty() || path.size() >= sizeof(process.address.sun_path)) return false;
    process.address = {.sun_family = AF_UNIX};
    path.copy(process.address.sun_path, path.size());
  }
  if (const char* variable = secure_getenv("STAMPEDE_AGENT_TIMEOUT_MS")) {
    const std::string_view digits = variable;
    uint32_t timeout = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), timeout).ptr;
    if (end != digits.end() || timeout == 0 || timeout > kLongestTimeoutMs) return false;
    process.timeout_ms = timeout;
  }
  return true;
}

void AgentLink::Note(std::string_view text) {
  AgentLink link;
  const Deadline now = Clock::now();
  if (link.Connect(now)) link.Send(ToFrame(Request{.input = text}).view(), now);
}

void AgentLink::BeforeFork() { process.mutex.lock(); }

void AgentLink::AfterFork(bool in_child) {
  if (in_child) {
    for (const auto& [inode, socket] : process.sockets) {
      if (InodeOf(socket) == inode) close(socket);
    }
    process.sockets.clear();
  }
  process.mutex.unlock();
}

Reply AgentLink::Call(Request request, Buffer& received) {
  request.timeout_ms = process.timeout_ms;
  const Deadline deadline = Clock::now() + milliseconds(request.timeout_ms);
  const Buffer frame = ToFrame(request);
  if (socket_ >= 0 && InodeOf(socket_) != inode_) Close();
  // No request changes anything, and a new connection refuses one that `continues`.
  for (int tries = 0; tries < 3 && Clock::now() < deadline; ++tries) {
    if (socket_ < 0 && !Connect(deadline)) break;
    if (Reply reply; Send(frame.view(), deadline) && Receive(received, reply, deadline))
      return reply;
    Close();
  }
  return {.code = CKR_DEVICE_ERROR};
}

bool AgentLink::Connect(Deadline deadline) {
  sockaddr_un address = {};
  {
    const std::lock_guard lock(process.mutex);
    socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (socket_ < 0) return false;
    inode_ = InodeOf(socket_);
    process.sockets[inode_] = socket_;
    address = process.address;
  }
  const Deadline restarted =
      Clock::now() + (process.has_met_agent ? kRestartPatience : milliseconds(0));
  while (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    const bool is_busy = errno == EAGAIN;
    if (Clock::now() + kConnectPause >= (is_busy ? deadline : std::min(deadline, restarted))) {
      Close();
      return false;
    }
    poll(nullptr, 0, kConnectPause.count());
  }
  process.has_met_agent = true;
  return true;
}

bool AgentLink::Send(std::string_view bytes, Deadline deadline) const {
  while (!bytes.empty()) {
    if (const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN || !Await(POLLOUT, deadline)) {
      return false;
    }
  }
  return true;
}

bool AgentLink::Receive(Buffer& received, Reply& reply, Deadline deadline) const {
  Arrival arrival = Arrival::kPartial;
  for (size_t size = 0; arrival == Arrival::kPartial && Await(POLLIN, deadline);) {
    if (size == received.bytes.size()) received.bytes.resize(std::max(kFirstRead, 2 * size));
    const ssize_t got = recv(socket_, &received.bytes[size], received.bytes.size() - size, 0);
    if (got <= 0) return false;
    size += got;
    arrival = FromFrame(received.view().substr(0, size), reply);
  }
  return arrival == Arrival::kWhole;
}

bool AgentLink::Await(int16_t event, Deadline deadline) const {
  pollfd ready = {.fd = socket_, .events = event};
  for (Deadline now = Clock::now(); now < deadline; now = Clock::now()) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - now);
    const int found = poll(&ready, 1, static_cast<int>(left.count()));
    if (found > 0) return true;
    if (found < 0 && errno != EINTR) break;
  }
  return false;
}

void AgentLink::Close() {
  if (socket_ < 0) return;
  const std::lock_guard lock(process.mutex);
  process.sockets.erase(inode_);
  if (InodeOf(socket_) == inode_) close(socket_);
  socket_ = -1;
}

}  // namespace stampede::pkcs11
