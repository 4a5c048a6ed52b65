// Reads the server's memory from outside, which takes root, to see where a key's numbers lie.

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rsa/test_keys.h"
#include "tests/server_fixture.h"

namespace stampede {
namespace {

// A piece of each of the key's secret numbers, in both byte orders.
std::vector<std::string> Traces(const PrivateKey& key) {
  std::vector<std::string> traces;
  const auto add = [&](ByteView number) {
    const std::string_view piece = AsText(number).substr(number.size() - 64, 32);
    traces.emplace_back(piece);
    traces.emplace_back(piece.rbegin(), piece.rend());
  };
  add(key.ExposeSecretNumbers().d);
  for (const PrivateNumbers::Factor& factor : key.ExposeSecretNumbers().factors) {
    add(factor.prime);
    add(factor.exponent);
  }
  return traces;
}

// The mappings that hold a trace, each as its first line in smaps.
struct Places {
  std::vector<std::string> locked, swappable;
};

class KeyMemoryTest : public ServerFixture {
 protected:
  void SetUp() override {
    StartWith({.key_files = {{"jwt.pem", TestPem(JwtKey())}},
               .flags = {"--engine=gpu", "{dir}/fault"},
               .files = {{"fault", "none"}},
               .binary = "tests/faults/faulty-server"});
    memory_ = open(absl::StrCat("/proc/", server->pid(), "/mem").c_str(), O_RDONLY | O_CLOEXEC);
    if (memory_ < 0) GTEST_SKIP() << "only root can read the server's memory";
  }
  ~KeyMemoryTest() override { close(memory_); }

  bool HoldsATrace(const std::string& mapping) const {
    const uint64_t start = std::stoull(mapping, nullptr, 16);
    std::string bytes(std::stoull(mapping.substr(mapping.find('-') + 1), nullptr, 16) - start, 0);
    pread(memory_, bytes.data(), bytes.size(), static_cast<off_t>(start));
    return std::ranges::any_of(traces_, [&](const std::string& trace) {
      return memmem(bytes.data(), bytes.size(), trace.data(), trace.size()) != nullptr;
    });
  }

  Places Search() const {
    Places places;
    std::ifstream smaps(absl::StrCat("/proc/", server->pid(), "/smaps"));
    std::string mapping;
    bool written = false;
    for (std::string line; std::getline(smaps, line);) {
      if (line.find('-') < line.find(' ')) mapping = line;
      if (line.starts_with("Anonymous:")) written = !line.ends_with(" 0 kB");
      if (!line.starts_with("VmFlags:") || !written || !HoldsATrace(mapping)) continue;
      (line.find(" lo ") != line.npos ? places.locked : places.swappable).push_back(mapping);
    }
    return places;
  }

  const std::vector<std::string> traces_ = Traces(JwtKey());
  int memory_ = -1;
};

using ::testing::IsEmpty;
using ::testing::Not;

TEST_F(KeyMemoryTest, AKeyAtRestLiesOnlyInLockedPages) {
  for (const char* fault : {"none", "output"}) {  // The second is redone by OpenSSL.
    server->Write("fault", fault);
    ASSERT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  }
  const Places places = Search();
  EXPECT_THAT(places.locked, Not(IsEmpty()));
  EXPECT_THAT(places.swappable, IsEmpty());
}

TEST_F(KeyMemoryTest, LosingAnEngineWipesTheKeysBeforeTheExit) {
  ASSERT_THAT(Search().locked, Not(IsEmpty()));
  if (ptrace(PTRACE_SEIZE, server->pid(), nullptr, PTRACE_O_TRACEEXIT) != 0) {
    GTEST_SKIP() << "this process may not trace the server";
  }
  server->Write("fault", "launch");
  EXPECT_THAT(client->Call("Sign", SignRequestFor("jwt")),
              FailsWith(grpc::UNAVAILABLE, "ENGINE_FAILED"));
  int status = 0;
  ASSERT_EQ(waitpid(server->pid(), &status, 0), server->pid());
  EXPECT_EQ(status >> 16, PTRACE_EVENT_EXIT);
  EXPECT_THAT(Search().locked, IsEmpty());
  ptrace(PTRACE_DETACH, server->pid(), nullptr, nullptr);
  EXPECT_EQ(server->AwaitExit(), 1);
}

}  // namespace
}  // namespace stampede
