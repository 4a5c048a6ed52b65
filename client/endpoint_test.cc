#include "client/endpoint.h"

#include <gtest/gtest.h>

namespace stampede {
namespace {

TEST(IsLoopbackTest, KnowsThisMachineInEachSpelling) {
  for (const char* target :
       {"127.0.0.1:50051", "127.8.9.10:1", "localhost:50051", "LocalHost", "[::1]:50051",
        "dns:///localhost:1", "ipv4:127.0.0.1:1", "ipv4:127.0.0.1:1,127.0.0.2:1", "ipv6:[::1]:1",
        "unix:/run/stampede.sock"}) {
    EXPECT_TRUE(IsLoopback(target)) << target;
  }
}

TEST(IsLoopbackTest, IsNotFooledByLookalikes) {
  for (const char* target : {"", "192.0.2.1:50051", "127.0.0.1.example:1", "localhost.example:1",
                             "[::11]:1", "ipv4:127.0.0.1:1,192.0.2.1:1", "unix.example:1",
                             "UNIX:443", "127.0.0.256:1", "127.0.0.01:1"}) {
    EXPECT_FALSE(IsLoopback(target)) << target;
  }
}

// Creating an endpoint connects to nothing.
TEST(EndpointTest, PlaintextStaysOnThisMachineUnlessInsecure) {
  const std::string remote = "signer.invalid:50051";
  EXPECT_TRUE(absl::IsInvalidArgument(Endpoint::Create({.server = remote}).status()));
  EXPECT_TRUE(Endpoint::Create({.server = remote, .insecure = true}).ok());
  EXPECT_TRUE(Endpoint::Create({.server = remote, .tls = true}).ok());
  EXPECT_TRUE(Endpoint::Create({.server = "localhost:1"}).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(Endpoint::Create({"localhost:1," + remote}).status()));
}

TEST(EndpointTest, SplitsAListButNotWhatGrpcReadsWhole) {
  using Targets = std::vector<std::string>;
  EXPECT_EQ(Endpoint::Create({"localhost:1, [::1]:2"})->targets(),
            (Targets{"localhost:1", "[::1]:2"}));
  for (const char* whole : {"unix:/run/a,b", "ipv4:127.0.0.1:1,127.0.0.2:1"}) {
    EXPECT_EQ(Endpoint::Create({whole})->targets(), Targets{whole});
  }
  EXPECT_TRUE(absl::IsInvalidArgument(Endpoint::Create({"localhost:1,"}).status()));
}

}  // namespace
}  // namespace stampede
