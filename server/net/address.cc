#include "server/net/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/quoted.h"

namespace stampede {

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  absl::Status invalid = absl::InvalidArgumentError(absl::StrCat(
      Quoted(text), " is not HOST:PORT, [IPV6]:PORT or unix:PATH, with a port from 0 to 65535"));
  Address address;
  if (absl::ConsumePrefix(&text, "unix:")) {
    address.unix_path = text;
    if (text.empty()) return invalid;
    if (text.size() >= sizeof(sockaddr_un::sun_path)) {
      return absl::InvalidArgumentError(absl::StrCat("the socket's path has ", text.size(),
                                                     " bytes; the limit is ",
                                                     sizeof(sockaddr_un::sun_path) - 1));
    }
    return address;
  }
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > 65535) {
    return invalid;
  }
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || bracketed != absl::StrContains(host, ':')) return invalid;
  address.host = host;
  return address;
}

bool Address::IsLocal() const {
  if (in_addr v4; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  if (in6_addr v6; inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return is_unix() || absl::EqualsIgnoreCase(host, "localhost");
}

std::string Address::ToString() const {
  if (is_unix()) return absl::StrCat("unix:", unix_path);
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

}  // namespace stampede
