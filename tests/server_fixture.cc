#include "tests/server_fixture.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <grpcpp/generic/generic_stub.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>
#include <future>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "rsa/evp_key.h"
#include "rsa/test_keys.h"

namespace stampede {

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  return out << outcome.code << " " << outcome.reason << ": " << outcome.message;
}

Outcome OutcomeOf(const grpc::Status& status, const grpc::ClientContext& context,
                  const grpc::ByteBuffer& reply) {
  Outcome outcome = {.code = status.error_code(), .message = status.error_message()};
  for (const auto& [name, value] : context.GetServerTrailingMetadata()) {
    if (name == "stampede-reason") outcome.reason.assign(value.begin(), value.end());
  }
  if (grpc::Slice bytes; reply.DumpToSingleSlice(&bytes).ok()) {
    outcome.reply.assign(bytes.begin(), bytes.end());
  }
  return outcome;
}

RawClient::RawClient(const std::string& address,
                     const std::shared_ptr<grpc::ChannelCredentials>& credentials,
                     std::vector<std::string> authorization)
    : authorization_(std::move(authorization)) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  channel_ = grpc::CreateCustomChannel(address, credentials, arguments);
}

std::string RawClient::PathOf(const std::string& method) {
  return absl::StrContains(method, '/') ? method : "/stampede.v1.SignerService/" + method;
}

void RawClient::Authorize(grpc::ClientContext& context) const {
  for (const std::string& value : authorization_) context.AddMetadata("authorization", value);
}

Outcome RawClient::Call(const std::string& method, const std::string& request,
                        absl::Duration timeout) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  Authorize(context);
  const grpc::Slice slice(request);
  const grpc::ByteBuffer in(&slice, 1);
  grpc::ByteBuffer out;
  const auto done = std::make_shared<std::promise<grpc::Status>>();
  grpc::GenericStub(channel_).UnaryCall(&context, PathOf(method), {}, &in, &out,
                                        [done](const grpc::Status& s) { done->set_value(s); });
  return OutcomeOf(done->get_future().get(), context, out);
}

const PrivateKey& OldJwtKey() { return *TestKey(1024, 1024, 65537, 1); }
const PrivateKey& JwtKey() { return *TestKey(1024, 1024, 65537, 2); }
const PrivateKey& WideKey() { return *TestKey(2051, 900); }
const PrivateKey& WrapKey() { return *TestKey(1024, 1024, 65537, 4); }

v1::SignRequest SignRequestFor(const std::string& key, const std::string& message) {
  v1::SignRequest request;
  request.set_key(key);
  request.set_padding(v1::PADDING_PKCS1_V15);
  request.set_hash(v1::HASH_SHA256);
  request.set_message(message);
  return request;
}

v1::BatchSignRequest Repeated(const v1::SignRequest& request, int count) {
  v1::BatchSignRequest batch;
  for (int i = 0; i < count; ++i) *batch.add_requests() = request;
  return batch;
}

std::string EmptyItems(int count) {
  std::string batch;
  for (int i = 0; i < count; ++i) batch.append("\x0a\x00", 2);
  return batch;
}

std::future<Outcome> SignInBackground(const RawClient& caller, int items, const std::string& key) {
  return std::async(std::launch::async, [&caller, items, key] {
    return caller.Call("BatchSign", Repeated(SignRequestFor(key), items));
  });
}

bool Verifies(const PrivateKey& key, const v1::SignRequest& request, const std::string& signature,
              const char* mgf1_hash) {
  const OpenSslPtr<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  const std::string hash = v1::Hash_Name(request.hash()).substr(std::strlen("HASH_"));
  EVP_PKEY_CTX* options = nullptr;
  CHECK(EVP_DigestVerifyInit_ex(context.get(), &options, hash.c_str(), nullptr, nullptr,
                                ToEvpKey(key.public_key()).get(), nullptr));
  if (request.padding() == v1::PADDING_PSS) {
    EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING);
    if (mgf1_hash != nullptr) EVP_PKEY_CTX_set_rsa_mgf1_md_name(options, mgf1_hash, nullptr);
    EVP_PKEY_CTX_set_rsa_pss_saltlen(options, request.has_salt_length()
                                                  ? static_cast<int>(request.salt_length())
                                                  : RSA_PSS_SALTLEN_DIGEST);
  }
  return EVP_DigestVerify(context.get(), AsBytes(signature).data(), signature.size(),
                          AsBytes(request.message()).data(), request.message().size()) == 1;
}

void ServerFixture::Start(std::vector<std::string> flags,
                          std::map<std::string, std::string> files) {
  StartWith({
      .key_files = {{"jwt.pem", TestPem(OldJwtKey())},
                    {"jwt.v2.pem", TestPem(JwtKey())},
                    {"jwt.v3.pem", TestPem(*TestKey(1024, 1024, 65537, 3))},
                    {"jwt.yaml", "primary: 2\ndisabled: [3]\n"},
                    {"wide.pem", TestPem(WideKey())},
                    {"wrap.pem", TestPem(WrapKey())},
                    {"wrap.yaml", "purpose: decrypt\npaddings: [oaep, pkcs1v15]\n"}},
      .flags = std::move(flags),
      .files = std::move(files),
  });
}

void ServerFixture::StartWith(const ServerProcess::Options& options) {
  auto started = ServerProcess::Start(options);
  CHECK_OK(started);
  server = *std::move(started);
  client = std::make_unique<RawClient>(server->grpc_address());
}

Socket::Socket(const std::string& address) : fd_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in loopback = {
      .sin_family = AF_INET,
      .sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1))),
      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  PCHECK(connect(fd_, reinterpret_cast<const sockaddr*>(&loopback), sizeof(loopback)) == 0);
  const int on = 1;
  setsockopt(fd_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

Socket::~Socket() { close(fd_); }

int Socket::port() const {
  sockaddr_in address = {};
  socklen_t size = sizeof(address);
  PCHECK(getsockname(fd_, reinterpret_cast<sockaddr*>(&address), &size) == 0);
  return ntohs(address.sin_port);
}

void Socket::Send(std::string_view bytes) const {
  send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::string Socket::Read(size_t size) const {
  std::string bytes(size, '\0');
  PCHECK(size == 0 || recv(fd_, bytes.data(), size, MSG_WAITALL) == std::ssize(bytes));
  return bytes;
}

std::string Socket::ReadAll() const {
  std::string bytes;
  char buffer[4096];
  for (ssize_t size = 0; (size = read(fd_, buffer, sizeof(buffer))) > 0;)
    bytes.append(buffer, size);
  return bytes;
}

// An HTTP library's client would take longer to compile than all these tests take to run.
std::string ServerFixture::HttpGet(const std::string& path, const std::string& headers) const {
  const Socket connection(server->http_address());
  connection.Send(absl::StrCat("GET ", path, " HTTP/1.0\r\n", headers, "\r\n"));
  return connection.ReadAll();
}

int ServerFixture::PeakMebibytes() const {
  std::ifstream status(absl::StrCat("/proc/", server->pid(), "/status"));
  std::string word;
  while (word != "VmHWM:") CHECK(status >> word);
  int kibibytes = 0;
  status >> kibibytes;
  return kibibytes >> 10;
}

void ServerFixture::ExpectGrowthBelow(int mebibytes, int peak_before) const {
  const bool sanitized = dlsym(RTLD_DEFAULT, "__asan_init") != nullptr;
  if (sanitized) GTEST_SKIP() << "memory is not measured under ASan";
  EXPECT_LT(PeakMebibytes() - peak_before, mebibytes);
}

double ServerFixture::Metric(const std::string& series) const {
  const std::string text = HttpGet("/metrics"), line = absl::StrCat("\nstampede_", series, " ");
  const size_t at = text.find(line);
  return at == std::string::npos ? -1 : std::stod(text.substr(at + line.size()));
}

void ServerFixture::AwaitMetric(const std::string& series, double value) const {
  EXPECT_TRUE(Eventually([&] { return Metric(series) == value; }))
      << series << " is " << Metric(series) << ", not " << value;
}

}  // namespace stampede
