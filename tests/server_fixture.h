#pragma once

#include <gmock/gmock.h>
#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>

#include <future>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "rsa/private_key.h"
#include "stampede/v1/signer.pb.h"
#include "tests/server_process.h"

namespace stampede {

// How a call ended.
struct Outcome {
  grpc::StatusCode code = grpc::UNKNOWN;
  std::string reason;  // The trailer.
  std::string message;
  std::string reply;
};
std::ostream& operator<<(std::ostream& out, const Outcome& outcome);
Outcome OutcomeOf(const grpc::Status& status, const grpc::ClientContext& context,
                  const grpc::ByteBuffer& reply);

MATCHER_P2(FailsWith, code, reason, "") { return arg.code == code && arg.reason == reason; }

// Calls any method with any bytes. Thread-safe.
class RawClient {
 public:
  // Has a connection of its own. Each of `authorization`, such as "Bearer TOKEN", becomes an
  // `authorization` header of every call.
  explicit RawClient(const std::string& address,
                     const std::shared_ptr<grpc::ChannelCredentials>& credentials =
                         grpc::InsecureChannelCredentials(),
                     std::vector<std::string> authorization = {});

  // A `method` with no slash is the signer's.
  static std::string PathOf(const std::string& method);
  void Authorize(grpc::ClientContext& context) const;

  Outcome Call(const std::string& method, const std::string& request,
               absl::Duration timeout = absl::Seconds(60)) const;
  Outcome Call(const std::string& method, const google::protobuf::MessageLite& request,
               absl::Duration timeout = absl::Seconds(60)) const {
    return Call(method, request.SerializeAsString(), timeout);
  }

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Expects success.
  template <class Response>
  Response Get(const std::string& method, const google::protobuf::MessageLite& request) const {
    const Outcome outcome = Call(method, request);
    EXPECT_EQ(outcome.code, grpc::OK) << outcome;
    Response response;
    EXPECT_TRUE(response.ParseFromString(outcome.reply));
    return response;
  }

 private:
  std::shared_ptr<grpc::Channel> channel_;
  std::vector<std::string> authorization_;
};

// The keys that ServerFixture serves.
const PrivateKey& OldJwtKey();  // "jwt" version 1.
const PrivateKey& JwtKey();     // "jwt" version 2, the primary. Version 3 is disabled.
const PrivateKey& WideKey();    // "wide": 2,951 bits, with a prime too long for a GPU.
const PrivateKey& WrapKey();    // "wrap": decrypts with both paddings.

// PKCS#1 v1.5 with SHA-256.
v1::SignRequest SignRequestFor(const std::string& key, const std::string& message = "hello");
v1::BatchSignRequest Repeated(const v1::SignRequest& request, int count);
// The bytes of a batch of `count` empty items.
std::string EmptyItems(int count);
// A BatchSign of `items` of those requests. `caller` outlives the result.
std::future<Outcome> SignInBackground(const RawClient& caller, int items,
                                      const std::string& key = "jwt");
// Asks OpenSSL. `request` has a message, not a digest.
bool Verifies(const PrivateKey& key, const v1::SignRequest& request, const std::string& signature,
              const char* mgf1_hash = nullptr);

// What an HTTP/2 client opens with: the preface, empty settings, and its acknowledgement of the
// server's.
inline constexpr std::string_view kHttp2Greeting(
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0\0\4\1\0\0\0\0", 42);

// A TCP connection to a loopback `address` of the form HOST:PORT.
class Socket {
 public:
  explicit Socket(const std::string& address);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  // Of this end.
  int port() const;
  // The peer may have hung up.
  void Send(std::string_view bytes) const;
  // The peer must not hang up.
  std::string Read(size_t size) const;
  // Until the peer hangs up.
  std::string ReadAll() const;

 private:
  const int fd_;
};

class ServerFixture : public testing::Test {
 protected:
  // Ends the test program if the server does not start.
  void Start(std::vector<std::string> flags = {}, std::map<std::string, std::string> files = {});
  // The same, with keys of the test's own. `client` is plaintext, so a test of TLS replaces it.
  void StartWith(const ServerProcess::Options& options);

  // The whole response, with its status line. Each line of `headers` ends in CRLF.
  std::string HttpGet(const std::string& path, const std::string& headers = "") const;
  // The value of a series, such as `queue_depth{engine="cpu"}`, without its prefix. -1 if absent.
  double Metric(const std::string& series) const;
  void AwaitMetric(const std::string& series, double value) const;
  // The most memory that the server has had resident.
  int PeakMebibytes() const;
  // Skips under ASan, which keeps freed memory aside.
  void ExpectGrowthBelow(int mebibytes, int peak_before) const;

  std::unique_ptr<ServerProcess> server;
  std::unique_ptr<RawClient> client;
};

}  // namespace stampede
