#include "client/agent/local_port.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/log/log.h"
#include "base/secret_bytes.h"

namespace stampede::agent {
namespace {

using namespace std::chrono_literals;
using pkcs11::Arrival;

constexpr char kFirstByteOfHttp2 = 'P';
constexpr int kLookMilliseconds = 100;  // How often a thread looks whether to stop.
constexpr unsigned kCoresForAReader = 4, kMostReaders = 8;

}  // namespace

ModuleLink::ModuleLink(int socket, int listening, std::atomic<int>& open)
    : socket_(socket), listening_(listening), open_(open) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) pid_ = peer.pid;
  ++open_;
}

ModuleLink::~ModuleLink() {
  if (socket_ >= 0) close(socket_);
  --open_;
}

void ModuleLink::Answer(const pkcs11::Reply& reply, Duration patience) {
  const pkcs11::Buffer frame = ToFrame(reply);
  const Time end = Clock().Now() + patience;
  owes_answer_ = false;  // First, since the next request may come before `send` returns.
  for (std::string_view rest = frame.view(); !rest.empty();) {
    if (const ssize_t sent = send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL); sent >= 0) {
      rest.remove_prefix(sent);
    } else if (pollfd room = {.fd = socket_, .events = POLLOUT};
               errno == EAGAIN && Clock().Now() < end) {
      poll(&room, 1, kLookMilliseconds);
    } else {
      shutdown(socket_, SHUT_RDWR);
      return;
    }
  }
}

// A thread, and the links that it reads.
class LocalPort::Reader {
 public:
  explicit Reader(const LocalPort& port) : port_(port) { PCHECK(epoll_ >= 0); }
  ~Reader() {
    AskToStop();
    thread_.join();
    close(epoll_);
  }

  void Add(const std::shared_ptr<ModuleLink>& link) {
    const std::lock_guard lock(mutex_);
    epoll_event event = {.events = EPOLLIN, .data = {.ptr = link.get()}};
    if (epoll_ctl(epoll_, EPOLL_CTL_ADD, link->socket_, &event) == 0) {
      links_.emplace(link.get(), link);
    }
  }

  void AskToStop() { thread_.request_stop(); }

 private:
  void Run(const std::stop_token& stop) {
    std::array<epoll_event, 64> events = {};
    while (!stop.stop_requested()) {
      const int count = epoll_wait(epoll_, events.data(), events.size(), kLookMilliseconds);
      const std::lock_guard lock(mutex_);
      for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
        const auto found = links_.find(static_cast<void*>(event.data.ptr));
        if (port_.Read(found->second, epoll_)) continue;
        // An answer may keep it open for a while.
        epoll_ctl(epoll_, EPOLL_CTL_DEL, found->second->socket_, nullptr);
        found->second->hangup_.request_stop();
        links_.erase(found);
      }
    }
  }

  const LocalPort& port_;
  const int epoll_ = epoll_create1(EPOLL_CLOEXEC);
  std::mutex mutex_;
  absl::flat_hash_map<void*, std::shared_ptr<ModuleLink>> links_;
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

LocalPort::LocalPort(std::unique_ptr<Listener> listener, Serve serve, GiveToGrpc give_to_grpc)
    : serve_(std::move(serve)),
      give_to_grpc_(std::move(give_to_grpc)),
      readers_(
          std::clamp(std::thread::hardware_concurrency() / kCoresForAReader, 1U, kMostReaders)),
      listener_(std::move(listener)) {
  for (auto& reader : readers_) reader = std::make_unique<Reader>(*this);
  listener_->Start([this](int listening, int descriptor) {
    readers_[descriptor % readers_.size()]->Add(
        std::make_shared<ModuleLink>(descriptor, listening, open_links_));
  });
}

LocalPort::~LocalPort() {
  StopReading();
  AwaitAnswers();
}

void LocalPort::StopReading() {
  listener_->Close();
  for (const auto& reader : readers_) reader->AskToStop();
  readers_.clear();
}

void LocalPort::AwaitAnswers() const {
  while (open_links_ > 0) std::this_thread::sleep_for(1ms);
}

bool LocalPort::Read(const std::shared_ptr<ModuleLink>& link, int epoll) const {
  std::array<char, 32 << 10> bytes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (!link->is_module_ && recv(link->socket_, bytes.data(), 1, MSG_PEEK) == 1) {
    link->is_module_ = bytes[0] != kFirstByteOfHttp2;
    if (!link->is_module_) {
      epoll_ctl(epoll, EPOLL_CTL_DEL, link->socket_, nullptr);
      give_to_grpc_(link->listening_, std::exchange(link->socket_, -1));
      return false;
    }
  }
  const ssize_t size = recv(link->socket_, bytes.data(), bytes.size(), 0);
  if (size <= 0) return false;
  link->input_.Append({bytes.data(), static_cast<size_t>(size)});
  Wipe(bytes.data(), size);

  pkcs11::Request request;
  const Arrival arrival = FromFrame(link->input_.view(), request);
  if (arrival == Arrival::kMalformed || link->owes_answer_) {
    LOG_EVERY_N_SEC(WARNING, 1)
        << "Process " << link->pid_
        << " speaks neither gRPC nor this release's PKCS#11 module's protocol";
    return false;
  }
  if (arrival == Arrival::kWhole) {
    link->owes_answer_ = true;
    serve_(link, request);
    link->input_ = {};
  }
  return true;
}

}  // namespace stampede::agent
