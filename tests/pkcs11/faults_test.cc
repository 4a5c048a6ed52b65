// Threads, forks, and an agent or a server that stops, dies or stalls.

#include <pthread.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <thread>

#include "tests/pkcs11/token_fixture.h"

namespace stampede {
namespace {

// Keeps threads signing, each in sessions of its own, until it ends.
class Crowd {
 public:
  Crowd(int threads, const std::function<CK_RV(int thread)>& sign) {
    for (int i = 0; i < threads; ++i) {
      threads_.emplace_back([=, this](const std::stop_token& stop) {
        while (!stop.stop_requested()) ++(sign(i) == CKR_OK ? successes : failures);
      });
    }
  }

  [[nodiscard]] bool SignsMore() const {
    return Eventually([this, goal = successes + 50] { return successes >= goal; });
  }

  std::atomic<int> successes = 0, failures = 0;

 private:
  std::vector<std::jthread> threads_;
};

class FaultTest : public TokenTest {
 protected:
  CK_RV SignInNewSession(CK_OBJECT_HANDLE key, int thread) {
    const CK_SESSION_HANDLE own = Open();
    const CK_RV code = SignAndCheck(key, 0, own, Bytes(thread + 1, thread));
    EXPECT_EQ(p11->C_CloseSession(own), CKR_OK);
    return code;
  }
};

TEST_F(FaultTest, ThreadsGetTheirOwnSignaturesAndLoseNoneToARestart) {
  const CK_OBJECT_HANDLE key = Key("jwt");
  const Crowd crowd(16, [&](int thread) { return SignInNewSession(key, thread); });
  EXPECT_TRUE(crowd.SignsMore());
  EXPECT_EQ(Key("jwt"), key);
  server->Stop();
  StartServer();
  EXPECT_TRUE(crowd.SignsMore());
  EXPECT_EQ(crowd.failures, 0);
}

TEST_F(FaultTest, ACallWaitsForAnAgentThatIsComingBack) {
  const CK_OBJECT_HANDLE key = Key("jwt");
  // On a machine so slow that it is not back in time, the call rightly fails.
  EXPECT_TRUE(Eventually([&] {
    StopAgent(SIGTERM);
    const std::jthread starter([&] { StartAgent(); });
    return SignAndCheck(key) == CKR_OK;
  }));
}

TEST_F(FaultTest, ACancelledThreadEndsOnlyAfterItsCall) {
  struct Work {
    CK_FUNCTION_LIST* p11;
    CK_SESSION_HANDLE session;
    std::atomic<CK_RV> code = CKR_GENERAL_ERROR;
  } work = {p11, session};
  const auto search = [](void* argument) -> void* {
    Work& given = *static_cast<Work*>(argument);
    pthread_cancel(pthread_self());
    given.code = given.p11->C_FindObjectsInit(given.session, nullptr, 0);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    return nullptr;
  };
  pthread_t thread = {};
  ASSERT_EQ(pthread_create(&thread, nullptr, search, &work), 0);
  pthread_join(thread, nullptr);
  EXPECT_EQ(work.code, CKR_OK);
}

TEST_F(FaultTest, LeavesAloneADescriptorThatTheHostHasReused) {
  const int next = dup(STDERR_FILENO);
  close(next);
  const CK_OBJECT_HANDLE key = Key("jwt");
  ASSERT_TRUE(std::filesystem::is_socket("/proc/self/fd/" + std::to_string(next)));
  std::array<int, 2> hosts = {};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, hosts.data()), 0);
  dup2(hosts[0], next);
  EXPECT_EQ(SignAndCheck(key), CKR_OK);
  EXPECT_EQ(write(next, "x", 1), 1);
  std::array<char, 8> arrived = {};
  EXPECT_EQ(read(hosts[1], arrived.data(), arrived.size()), 1);
  for (const int descriptor : {next, hosts[0], hosts[1]}) close(descriptor);
}

TEST_F(FaultTest, FinalizingUnderOtherThreadsHarmsNone) {
  const CK_OBJECT_HANDLE key = Key("jwt");
  const std::vector sessions = {Open(), Open(), Open(), Open()};
  const Crowd crowd(4, [&](int thread) { return SignAndCheck(key, 0, sessions[thread]); });
  EXPECT_TRUE(crowd.SignsMore());
  EXPECT_EQ(p11->C_Finalize(nullptr), CKR_OK);
  EXPECT_TRUE(Eventually([&] { return crowd.failures >= 4; }));
}

TEST_F(FaultTest, AChildSignsWithOrWithoutInitializingAgain) {
  const CK_OBJECT_HANDLE key = Key("jwt");
  const Bytes expected = Sign({CKM_SHA256_RSA_PKCS}, key, {}).bytes;
  const CK_SESSION_HANDLE busy = Open();
  // Only the module runs beside a fork, since OpenSSL's locks would not survive one.
  const auto sign = [&](CK_SESSION_HANDLE in) {
    const auto [code, signature] =
        Run(p11->C_SignInit, p11->C_Sign, {CKM_SHA256_RSA_PKCS}, key, {}, in);
    return code == CKR_OK && signature != expected ? CKR_SIGNATURE_INVALID : code;
  };
  const Crowd crowd(1, [&](int /*thread*/) { return sign(busy); });
  for (int i = 0; i < 10; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      p11->C_SignInit(busy, nullptr, 0);  // The other thread may have begun an operation.
      const bool inherited = sign(session) == CKR_OK && sign(busy) == CKR_OK;
      _exit(inherited && p11->C_Initialize(nullptr) == CKR_OK && sign(Open()) == CKR_OK ? 0 : 1);
    }
    EXPECT_EQ(sign(session), CKR_OK);
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(crowd.failures, 0);
}

TEST_F(FaultTest, WithoutTheAgentCallsFailAndThenTheSameHandlesWork) {
  SetTimeout("500");
  const CK_OBJECT_HANDLE key = Key("jwt");
  const auto recovers = [&] { return Eventually([&] { return SignAndCheck(key) == CKR_OK; }); };
  for (const int signal : {SIGTERM, SIGKILL}) {
    StopAgent(signal);
    EXPECT_EQ(SignAndCheck(key), CKR_DEVICE_ERROR);
    EXPECT_EQ(p11->C_FindObjectsInit(session, nullptr, 0), CKR_DEVICE_ERROR);
    StartAgent();
    EXPECT_TRUE(recovers());
  }
  kill(agent, SIGSTOP);
  waitpid(agent, nullptr, WUNTRACED);
  const auto stalled = std::chrono::steady_clock::now();
  EXPECT_EQ(SignAndCheck(key, 0, 0, {9}), CKR_DEVICE_ERROR);
  EXPECT_LT(std::chrono::steady_clock::now() - stalled, std::chrono::seconds(10));  // The default.
  EXPECT_EQ(SignAndCheck(key, 0, 0, Bytes(1 << 20)), CKR_DEVICE_ERROR);
  kill(agent, SIGCONT);
  EXPECT_TRUE(recovers());
}

TEST_F(FaultTest, WithoutTheServerCallsFailAndThenTheSameHandlesWork) {
  SetTimeout("500");
  const CK_OBJECT_HANDLE key = Key("jwt"), public_key = Key("wrap", CKO_PUBLIC_KEY);
  const auto signs = [&](CK_RV code) {
    return Eventually([&] { return SignAndCheck(key) == code; });
  };
  for (const int signal : {SIGTERM, SIGKILL}) {
    server->Stop(signal);
    EXPECT_EQ(SignAndCheck(key), CKR_DEVICE_ERROR);
    StartServer();
    EXPECT_TRUE(signs(CKR_OK));
  }
  server->Signal(SIGSTOP);
  EXPECT_TRUE(signs(CKR_DEVICE_ERROR));
  EXPECT_TRUE(AgentLogs("no answer from"));
  EXPECT_EQ(Run(p11->C_EncryptInit, p11->C_Encrypt, {CKM_RSA_PKCS}, public_key, {1}, session).code,
            CKR_DEVICE_ERROR);
  server->Signal(SIGCONT);
  EXPECT_TRUE(signs(CKR_OK));
}

TEST_F(FaultTest, PartsThatARestartLostAreNeverLeftOutOfASignature) {
  CK_MECHANISM mechanism = {CKM_SHA256_RSA_PKCS};
  Bytes bytes(100'000);
  ASSERT_EQ(p11->C_SignInit(session, &mechanism, Key("jwt")), CKR_OK);
  ASSERT_EQ(p11->C_SignUpdate(session, bytes.data(), bytes.size()), CKR_OK);
  StopAgent(SIGKILL);
  StartAgent();
  CK_ULONG size = bytes.size();
  EXPECT_EQ(p11->C_SignFinal(session, bytes.data(), &size), CKR_DEVICE_ERROR);
  EXPECT_EQ(SignAndCheck(Key("jwt"), 0, 0, bytes), CKR_OK);
}

}  // namespace
}  // namespace stampede
