#include "client/credentials.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "base/file.h"
#include "base/tls/tls_files.h"
#include "client/files.h"
#include "client/token.h"

namespace stampede {
namespace {

constexpr std::chrono::seconds kRereadInterval(1);

// To compare, which costs far less than to parse. One that cannot be read is empty.
std::vector<SecretBytes> ReadTlsFiles(const ConnectionOptions& options) {
  std::vector<SecretBytes> contents;
  for (const std::string* path : {&options.tls_ca, &options.tls_cert, &options.tls_key}) {
    if (!path->empty()) contents.push_back(ReadSmallFile(*path).value_or(SecretBytes()));
  }
  return contents;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> NewTransport(
    const ConnectionOptions& options) {
  if (!options.uses_tls()) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions ssl;
  if (!options.tls_ca.empty()) {
    absl::StatusOr<std::string> authorities = ReadAuthorities("--tls-ca", options.tls_ca);
    if (!authorities.ok()) return authorities.status();
    ssl.pem_root_certs = *std::move(authorities);
  }
  if (!options.tls_cert.empty()) {
    const absl::StatusOr<TlsIdentity> identity =
        ReadTlsIdentity(options.tls_cert, options.tls_key, absl::Now());
    if (!identity.ok()) return identity.status();
    ssl.pem_cert_chain = identity->chain;
    ssl.pem_private_key = identity->key.data();
  }
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::SslCredentials(ssl);
  Wipe(ssl.pem_private_key.data(), ssl.pem_private_key.size());
  return credentials;
}

absl::StatusOr<std::string> ReadAuthorization(const ConnectionOptions& options) {
  if (options.token_file == kStandardStream) {
    // It would swallow the input, and leave an empty message to be signed.
    return absl::InvalidArgumentError("--token-file cannot be standard input");
  }
  absl::StatusOr<std::string> token =
      options.token_file.empty() ? TokenFromEnvironment() : ReadTokenFile(options.token_file);
  if (token.ok() && !token->empty()) token->insert(0, "Bearer ");
  return token;
}

}  // namespace

ClientCredentials::ClientCredentials(ConnectionOptions options)
    : options_(std::move(options)),
      due_(Clock::now() + kRereadInterval),
      tls_files_(ReadTlsFiles(options_)) {}

absl::StatusOr<std::unique_ptr<ClientCredentials>> ClientCredentials::Read(
    const ConnectionOptions& options) {
  std::unique_ptr<ClientCredentials> credentials(new ClientCredentials(options));
  const auto transport = NewTransport(options);
  if (!transport.ok()) return transport.status();
  const absl::StatusOr<std::string> header = ReadAuthorization(options);
  if (!header.ok()) return header.status();
  credentials->from_file_ = *header;
  credentials->current_.Set(std::make_shared<CallerIdentity>(CallerIdentity{*transport, *header}));
  return credentials;
}

std::shared_ptr<const CallerIdentity> ClientCredentials::Get() {
  const Clock::time_point now = Clock::now();
  Clock::time_point due = due_;
  if (now >= due && due_.compare_exchange_strong(due, now + kRereadInterval)) Reread();
  return current_.Get();
}

void ClientCredentials::Reread() {
  const std::scoped_lock lock(mutex_);
  CallerIdentity next = *current_.Get();
  // A pipe has given all that it had, and might block.
  if (std::error_code ignored; std::filesystem::is_regular_file(options_.token_file, ignored)) {
    if (const auto header = ReadAuthorization(options_); header.ok() && *header != from_file_) {
      from_file_ = *header;
      previous_ = std::exchange(next.authorization, *header);
    }
  }
  if (std::vector<SecretBytes> files = ReadTlsFiles(options_); files != tls_files_) {
    if (const auto transport = NewTransport(options_); transport.ok()) {
      tls_files_ = std::move(files);
      next.transport = *transport;
    }
  }
  if (next != *current_.Get()) current_.Set(std::make_shared<CallerIdentity>(std::move(next)));
}

bool ClientCredentials::Replace(const CallerIdentity& refused) {
  Reread();
  const std::scoped_lock lock(mutex_);
  if (*current_.Get() != refused) return true;
  if (refused.authorization == previous_) previous_.clear();
  const CallerIdentity next = {refused.transport, previous_.empty() ? from_file_ : previous_};
  if (next == refused) return false;
  current_.Set(std::make_shared<CallerIdentity>(next));
  return true;
}

}  // namespace stampede
