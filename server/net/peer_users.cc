#include "server/net/peer_users.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstdint>
#include <fstream>
#include <limits>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace stampede {
namespace {

// The kernel gives a table out a page at a time, and may skip a row if others come or go meanwhile.
constexpr int kReadings = 3;
// How tcp6 starts an IPv4 address.
constexpr std::string_view kMapped = "0000000000000000FFFF0000";
enum Column : uint8_t { kState = 3, kUser = 7, kInode = 9 };

// One end of a connection, as the tables write it. Empty unless it is an IP address.
std::string EndOf(int descriptor, decltype(getsockname) get) {
  sockaddr_storage storage = {};
  socklen_t size = sizeof(storage);
  if (get(descriptor, reinterpret_cast<sockaddr*>(&storage), &size) != 0) return "";
  if (storage.ss_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(storage);
    return absl::StrFormat("%08X:%04X", v4.sin_addr.s_addr, ntohs(v4.sin_port));
  }
  if (storage.ss_family != AF_INET6) return "";
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(storage);
  const uint32_t* words = v6.sin6_addr.s6_addr32;
  return absl::StrFormat("%08X%08X%08X%08X:%04X", words[0], words[1], words[2], words[3],
                         ntohs(v6.sin6_port));
}

// The same for an IPv4 connection whichever table it is in.
std::string SocketName(std::string_view local, std::string_view remote) {
  return absl::StrCat(absl::StripPrefix(local, kMapped), " ", absl::StripPrefix(remote, kMapped));
}

bool HasHungUp(int descriptor) {
  pollfd ended = {.fd = descriptor, .events = POLLRDHUP};
  return poll(&ended, 1, 0) > 0;
}

// The number that stands for every user whom this namespace does not map, unless it maps them all.
std::optional<uid_t> UnmappedUser() {
  uint64_t mapped = 0;
  std::ifstream ranges("/proc/self/uid_map");
  for (uint64_t inside = 0, outside = 0, count = 0; ranges >> inside >> outside >> count;) {
    mapped += count;
  }
  if (mapped >= std::numeric_limits<uid_t>::max()) return std::nullopt;
  constexpr uid_t kUsual = 65534;
  uid_t overflow = 0;
  return std::ifstream("/proc/sys/kernel/overflowuid") >> overflow ? overflow : kUsual;
}

// Nothing for a socket that no process holds any more, which the kernel reports as root's.
std::optional<uid_t> UserOf(std::span<const std::string_view> row) {
  static const std::optional<uid_t> kUnmapped = UnmappedUser();
  int state = 0;
  uid_t user = 0;
  const bool held =
      absl::SimpleHexAtoi(row[kState], &state) && state == TCP_ESTABLISHED && row[kInode] != "0";
  if (!held || !absl::SimpleAtoi(row[kUser], &user) || user == kUnmapped) return std::nullopt;
  return user;
}

// Fills in, and takes out of `wanted`, the sockets that `table` has.
void Search(const char* table, absl::flat_hash_map<std::string, std::optional<uid_t>*>& wanted) {
  std::ifstream file(table);
  for (std::string line; !wanted.empty() && std::getline(file, line);) {
    // A burst of connections reads a long table many times, so few rows are split in full.
    const size_t local = line.find(": ") + 2, remote = line.find(' ', local) + 1;
    const std::string_view text = line;
    if (local > text.size()) continue;
    const auto found =
        wanted.find(SocketName(text.substr(local, remote - 1 - local),
                               text.substr(remote, line.find(' ', remote) - remote)));
    if (found == wanted.end()) continue;
    const std::vector<std::string_view> row = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (row.size() <= kInode) continue;
    *found->second = UserOf(row);
    if (found->second->has_value()) wanted.erase(found);
  }
}

}  // namespace

std::vector<std::optional<uid_t>> PeerUsers(std::span<const int> descriptors) {
  std::vector<std::optional<uid_t>> users(descriptors.size());
  for (int reading = 0; reading < kReadings; ++reading) {
    absl::flat_hash_map<std::string, std::optional<uid_t>*> wanted;
    for (size_t i = 0; i < descriptors.size(); ++i) {
      if (users[i] || HasHungUp(descriptors[i])) continue;
      wanted[SocketName(EndOf(descriptors[i], getpeername), EndOf(descriptors[i], getsockname))] =
          &users[i];
    }
    if (wanted.empty()) break;
    for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) Search(table, wanted);
  }
  // Once a peer has hung up, its address may have passed to another user's socket.
  for (size_t i = 0; i < descriptors.size(); ++i) {
    if (HasHungUp(descriptors[i])) users[i].reset();
  }
  return users;
}

}  // namespace stampede
