#include "server/net/address.h"

#include <gtest/gtest.h>

namespace stampede {
namespace {

TEST(AddressTest, OnlyLoopbackAndUnixSocketsAreLocal) {
  for (const char* text :
       {"127.0.0.1:0", "127.9.9.9:65535", "[::1]:1", "localhost:1", "unix:/a:b"}) {
    EXPECT_TRUE(Address::Parse(text).value().IsLocal()) << text;
    EXPECT_EQ(Address::Parse(text)->ToString(), text);
  }
  for (const char* text : {"0.0.0.0:1", "[::]:1", "128.0.0.1:1", "127.0.0.1.example:1"}) {
    EXPECT_FALSE(Address::Parse(text).value().IsLocal()) << text;
  }
}

TEST(AddressTest, RefusesWhatIsIncompleteOrAmbiguous) {
  for (const char* text : {"", "50051", ":1", "host", "host:", "host:65536", "host:-1", "::1:1",
                           "[host]:1", "unix:", "dns:///host:1"}) {
    EXPECT_FALSE(Address::Parse(text).ok()) << text;
  }
}

}  // namespace
}  // namespace stampede
