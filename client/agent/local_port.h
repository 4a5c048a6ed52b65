#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "base/clock.h"
#include "client/agent/token_requests.h"
#include "client/pkcs11/messages.h"
#include "client/pkcs11/wire.h"
#include "server/net/listener.h"

namespace stampede::agent {

// One connection of a PKCS#11 module. It closes once neither the port nor an answer needs it.
class ModuleLink {
 public:
  ModuleLink(int socket, int listening, std::atomic<int>& open);
  ~ModuleLink();

  // Once for each request but a note, from any thread. A reply of a few KiB never has to wait, and
  // a module that leaves a longer one unread for `patience` is cut off.
  void Answer(const pkcs11::Reply& reply, Duration patience = {});

  pid_t pid() const { return pid_; }
  // Stops when the module hangs up.
  std::stop_token hangup() const { return hangup_.get_token(); }
  // For the port's thread alone.
  PartialHash& hash() { return hash_; }

 private:
  friend class LocalPort;

  int socket_;
  const int listening_;
  std::atomic<int>& open_;
  pid_t pid_ = 0;
  std::stop_source hangup_;
  PartialHash hash_;
  pkcs11::Buffer input_;
  bool is_module_ = false;
  std::atomic<bool> owes_answer_ = false;
};

// The agent's socket, which tells PKCS#11 modules from gRPC by their first byte. No peer can hold
// one of its threads.
class LocalPort {
 public:
  // Must not block. The request's views last only as long as the call.
  using Serve = std::function<void(const std::shared_ptr<ModuleLink>&, const pkcs11::Request&)>;
  using GiveToGrpc = std::function<void(int listening, int descriptor)>;

  LocalPort(std::unique_ptr<Listener> listener, Serve serve, GiveToGrpc give_to_grpc);
  // Takes both of the next steps.
  ~LocalPort();

  // Frees the address and closes idle links, so that modules move to the next agent.
  void StopReading();
  void AwaitAnswers() const;

 private:
  class Reader;

  // False if the link is over.
  bool Read(const std::shared_ptr<ModuleLink>& link, int epoll) const;

  const Serve serve_;
  const GiveToGrpc give_to_grpc_;
  std::atomic<int> open_links_ = 0;
  std::vector<std::unique_ptr<Reader>> readers_;
  const std::unique_ptr<Listener> listener_;
};

}  // namespace stampede::agent
