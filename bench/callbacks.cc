// Times the C++ client: each callback starts the signature of one more digest.
#include <CLI/CLI.hpp>
#include <array>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/synchronization/blocking_counter.h"
#include "client/library/client.h"
#include "client/library/signer.h"
#include "rsa/public_key_encoding.h"
#include "rsa/public_operation.h"

namespace stampede::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kVerifyEvery = 16;  // Of the callers' last signatures.

// What the callers share.
struct Load {
  Client& client;
  v1::SignRequest request;  // Without its digest.
  absl::BlockingCounter running;
  Clock::time_point end;
};

struct Caller {
  // Differs for each caller and each of its calls.
  std::array<int64_t, 4> DigestWords(int64_t call) const { return {id, call}; }

  void Next() {
    thread_local v1::SignRequest request = load->request;
    const auto digest = DigestWords(succeeded);
    request.set_digest(digest.data(), sizeof digest);
    load->client.Sign(request, [this](Result result) {
      if (result.ok()) ++succeeded;
      if (result.ok() && Clock::now() < load->end) return Next();
      last = std::move(result);
      load->running.DecrementCount();
    });
  }

  Load* load = nullptr;
  int64_t id = 0, succeeded = 0;
  Result last;
};

absl::Status Run(const ClientOptions& options, const std::string& key, int count, double seconds) {
  const auto client = Client::Create(options);
  if (!client.ok()) return client.status();
  const absl::StatusOr<Signer> signer = Signer::Pin(**client, key);
  if (!signer.ok()) return signer.status();
  const v1::KeyVersion& version = signer->version();

  v1::SignRequest request;
  request.set_key(key);
  request.set_key_version(version.version());
  request.set_kid(version.kid());
  request.set_padding(v1::PADDING_PKCS1_V15);
  request.set_hash(v1::HASH_SHA256);

  std::vector<Caller> callers(count);
  const Clock::time_point start = Clock::now();
  Load load = {**client, request, absl::BlockingCounter(count),
               start + absl::ToChronoNanoseconds(absl::Seconds(seconds))};
  for (int i = 0; i < count; ++i) {
    callers[i].load = &load;
    callers[i].id = i;
    callers[i].Next();
  }
  load.running.Wait();
  const std::chrono::duration<double> elapsed = Clock::now() - start;

  const absl::StatusOr<PublicKey> public_key =
      FromSubjectPublicKeyInfo(AsBytes(version.public_key()));
  if (!public_key.ok()) return public_key.status();
  PublicOperation verifier(*public_key, {Purpose::kSign, Padding::kPkcs1v15, Hash::kSha256});
  int64_t succeeded = 0, verified = 0;
  for (size_t i = 0; i < callers.size(); ++i) {
    const Caller& caller = callers[i];
    if (!caller.last.ok()) return caller.last.status();
    succeeded += caller.succeeded;
    if (i % kVerifyEvery != 0) continue;
    const auto digest = caller.DigestWords(caller.succeeded - 1);
    if (!verifier.Verify({reinterpret_cast<const uint8_t*>(digest.data()), sizeof digest},
                         AsBytes(caller.last->bytes), std::nullopt)) {
      return absl::DataLossError("OpenSSL rejects a signature");
    }
    ++verified;
  }
  std::cout << nlohmann::json{{"items_per_second", succeeded / elapsed.count()},
                              {"verified", verified}}
            << "\n";
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  ClientOptions options;
  std::string key;
  int callers = 49152;
  double seconds = 10;
  CLI::App app("Signs one digest at a time from many callers, through the C++ client.");
  app.option_defaults()->always_capture_default();
  app.add_option("key", key)->required();
  app.add_option("--server", options.connection.server);
  app.add_option("--tls-ca", options.connection.tls_ca);
  app.add_option("--tls-cert", options.connection.tls_cert);
  app.add_option("--tls-key", options.connection.tls_key);
  app.add_option("--lanes", options.lanes)->check(CLI::Range(1, 64));
  app.add_option("--callers", callers)->check(CLI::Range(1, options.max_queued));
  app.add_option("--duration", seconds, "In seconds")->check(CLI::Range(0.1, 3600.0));
  CLI11_PARSE(app, argc, argv);
  const absl::Status status = Run(options, key, callers, seconds);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace stampede::bench

int main(int argc, char** argv) { return stampede::bench::Main(argc, argv); }
