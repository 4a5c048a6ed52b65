#pragma once

#include <sys/types.h>

#include <chrono>
#include <string_view>

#include "client/pkcs11/messages.h"
#include "client/pkcs11/wire.h"

namespace stampede::pkcs11 {

// One connection to the agent, made when it is needed and again when it has broken.
// Thread-compatible.
class AgentLink {
 public:
  // These three are for the whole process.

  // Reads the environment. What is unset stays as it was, since nginx clears it in its workers.
  // False if a value is malformed.
  static bool Configure();
  // Puts a line in the agent's log, if that can be done without waiting.
  static void Note(std::string_view text);
  // The three steps of pthread_atfork. The child closes every connection, as they are its parent's.
  static void BeforeFork();
  static void AfterFork(bool in_child);

  AgentLink() = default;
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  ~AgentLink() { Close(); }

  // Waits no longer than the timeout, and then gives CKR_DEVICE_ERROR. The reply views `received`.
  Reply Call(Request request, Buffer& received);

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  bool Connect(Deadline deadline);
  bool Send(std::string_view bytes, Deadline deadline) const;
  bool Receive(Buffer& received, Reply& reply, Deadline deadline) const;
  bool Await(int16_t event, Deadline deadline) const;
  void Close();

  int socket_ = -1;
  ino_t inode_ =
      0;  // Tells whether `socket_` is still ours: a fork or the host may have closed it.
};

}  // namespace stampede::pkcs11
