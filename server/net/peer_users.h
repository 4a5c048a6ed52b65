#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <vector>

namespace stampede {

// For each TCP connection, the user who owns the socket at its other end. Nothing if the kernel
// does not say: that socket is on another machine or has been closed, its user has no number in
// this user namespace, or /proc is hidden.
//
// It reads /proc/net/tcp and tcp6, which unlike sock_diag need no kernel module and exist under
// gVisor. That takes a millisecond or more, so ask about all the waiting connections at once.
std::vector<std::optional<uid_t>> PeerUsers(std::span<const int> descriptors);

}  // namespace stampede
