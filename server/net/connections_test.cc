#include <arpa/inet.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <future>
#include <thread>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "server/net/connections.h"
#include "server/net/listener.h"
#include "server/net/peer_users.h"

namespace stampede {
namespace {

// Above the ceiling, so that the clients' ends take none of the room.
constexpr int kHigh = 500;

int MoveUp(int descriptor) {
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, kHigh);
  close(descriptor);
  return moved;
}

int Connect(int port) {
  const int client = MoveUp(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  PCHECK(connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
  return client;
}

int PortOf(int descriptor) {
  sockaddr_in address = {};
  socklen_t size = sizeof(address);
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

// There is room for three connections.
class ConnectionsTest : public testing::Test {
 protected:
  ConnectionsTest() {
    const sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    PCHECK(bind(listening, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
    PCHECK(listen(listening, 16) == 0);
  }
  ~ConnectionsTest() override {
    for (const int client : clients) close(client);
    close(listening);
  }

  static int Ceiling() {
    const std::vector<int> free = {dup(0), dup(0), dup(0)};
    for (const int descriptor : free) close(descriptor);
    return free.back() + 1;
  }

  void Arrive(bool with_identity) {
    clients.push_back(Connect(PortOf(listening)));
    const int descriptor = connections.Add(accept(listening, nullptr, nullptr));
    EXPECT_TRUE(descriptor >= 0 && descriptor < ceiling) << descriptor;
    if (with_identity) connections.Vouch(absl::StrCat("127.0.0.1:", PortOf(clients.back())));
    owners.emplace_back([descriptor] {
      char byte = 0;
      EXPECT_LE(read(descriptor, &byte, 1), 0);
      close(descriptor);
    });
  }

  // A letter for each client, in order of arrival: open, or x for cut off.
  std::string States() const {
    std::string states;
    for (const int client : clients) {
      pollfd ended = {.fd = client, .events = POLLIN};
      states += poll(&ended, 1, 0) == 0 ? 'o' : 'x';
    }
    return states;
  }

  const int listening = MoveUp(socket(AF_INET, SOCK_STREAM, 0));
  const int ceiling = Ceiling();
  Connections connections{ceiling};
  std::vector<int> clients;
  std::vector<std::jthread> owners;
};

TEST_F(ConnectionsTest, TheOldestWithNoIdentityGivesWay) {
  for (const bool with_identity : {true, false, false}) Arrive(with_identity);
  EXPECT_EQ(States(), "ooo");
  Arrive(false);
  EXPECT_EQ(States(), "oxoo");
  for (int i = 0; i < 3; ++i) Arrive(false);
  EXPECT_EQ(States(), "oxxxxoo");
}

TEST_F(ConnectionsTest, IfAllHaveAnIdentityStrangersCostOnlyTheOldestOne) {
  for (int i = 0; i < 3; ++i) Arrive(true);
  for (int i = 0; i < 3; ++i) Arrive(false);
  EXPECT_EQ(States(), "xooxxo");
}

TEST_F(ConnectionsTest, OneThatHasLeftMakesRoom) {
  for (int i = 0; i < 3; ++i) Arrive(false);
  shutdown(clients[1], SHUT_RDWR);
  owners[1].join();
  Arrive(false);
  EXPECT_EQ(States(), "oxoo");
}

TEST_F(ConnectionsTest, AllCanBeCutOff) {
  for (const bool with_identity : {true, false}) Arrive(with_identity);
  connections.CutOffAll();
  EXPECT_EQ(States(), "xx");
}

TEST_F(ConnectionsTest, APeerHasAUserOnlyWhileItHoldsItsSocket) {
  clients.push_back(Connect(PortOf(listening)));
  close(Connect(PortOf(listening)));  // The kernel now lists it as root's.
  const std::vector<int> accepted = {accept(listening, nullptr, nullptr),
                                     accept(listening, nullptr, nullptr)};
  EXPECT_EQ(PeerUsers(accepted), (std::vector<std::optional<uid_t>>{geteuid(), std::nullopt}));
  for (const int descriptor : accepted) close(descriptor);
}

TEST_F(ConnectionsTest, ANewConnectionInheritsNoUser) {
  clients.push_back(Connect(PortOf(listening)));
  const int first = connections.Add(accept(listening, nullptr, nullptr));
  const std::string peer = PeerOf(first);
  connections.SetUser(first, 1000);
  EXPECT_EQ(connections.UserOf(peer), 1000);
  // Stands for a second connection from the same address and port.
  const int second = connections.Add(dup(first));
  connections.SetUser(second, std::nullopt);
  EXPECT_EQ(connections.UserOf(peer), std::nullopt);
  EXPECT_EQ(States(), "x");
  for (const int descriptor : {first, second}) close(descriptor);
}

TEST(ListenerTest, ANameIsServedOnItsAddressesAndKeptFromASecondListener) {
  const auto listener = Listener::Open({.host = "localhost"}).value();
  std::promise<int> taken;
  listener->Start([&](int /*listening*/, int descriptor) { taken.set_value(descriptor); });
  close(Connect(listener->address().port));
  EXPECT_EQ(close(taken.get_future().get()), 0);
  const Address same = {.host = "127.0.0.1", .port = listener->address().port};
  EXPECT_FALSE(Listener::Open(same).ok());
  listener->Close();
  EXPECT_TRUE(Listener::Open(same).ok());
}

}  // namespace
}  // namespace stampede
