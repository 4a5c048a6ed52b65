#include "server/access/server_tls.h"

#include <grpc/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file_watch.h"
#include "base/tls/certificate.h"
#include "base/tls/tls_files.h"

namespace stampede {
namespace {

struct Material {
  bool operator==(const Material&) const = default;

  TlsIdentity identity;
  std::string client_authorities;  // Empty without a client CA.
};
using CurrentMaterial = std::atomic<std::shared_ptr<const Material>>;

absl::StatusOr<Material> Read(const TlsFiles& files, absl::Time now) {
  absl::StatusOr<TlsIdentity> identity = ReadTlsIdentity(files.certificate, files.key, now);
  if (!identity.ok()) return identity.status();
  absl::StatusOr<std::string> authorities =
      files.client_ca.empty() ? std::string() : ReadAuthorities("--tls-client-ca", files.client_ca);
  if (!authorities.ok()) return authorities.status();
  return Material{*std::move(identity), *std::move(authorities)};
}

// Hands one port each new Material. gRPC asks before every handshake, under a lock of the port's.
// Its file watcher would not do: that reads the files itself, past the checks here.
class Feed {
 public:
  explicit Feed(const CurrentMaterial& current) : current_(current) {}

  grpc_server_credentials* NewCredentials() {
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            current_.load()->client_authorities.empty()
                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY,
            Fetch, this));
  }

 private:
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* self, grpc_ssl_server_certificate_config** config) {
    Feed& feed = *static_cast<Feed*>(self);
    const std::shared_ptr<const Material> latest = feed.current_.load();
    if (latest == feed.given_.lock()) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    feed.given_ = latest;
    const grpc_ssl_pem_key_cert_pair pair = {.private_key = latest->identity.key.data(),
                                             .cert_chain = latest->identity.chain.c_str()};
    const std::string& authorities = latest->client_authorities;
    *config = grpc_ssl_server_certificate_config_create(
        authorities.empty() ? nullptr : authorities.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const CurrentMaterial& current_;
  std::weak_ptr<const Material> given_;
};

// gRPC's C++ API has no wrapper for credentials that are fetched.
class FedCredentials final : public grpc::ServerCredentials {
 public:
  explicit FedCredentials(Feed& feed) : ServerCredentials(feed.NewCredentials()) {}
};

}  // namespace

struct ServerTls::State {
  TlsFiles files;
  CurrentMaterial current;
  FileWatch certificate_watch, key_watch, client_ca_watch;
  absl::Status last_read;
  std::vector<std::unique_ptr<Feed>> feeds;
};

absl::StatusOr<std::unique_ptr<ServerTls>> ServerTls::Open(TlsFiles files, absl::Time now) {
  std::unique_ptr<ServerTls> tls(new ServerTls(std::move(files)));
  if (const absl::StatusOr<bool> read = tls->Reload(now); !read.ok()) return read.status();
  return tls;
}

ServerTls::ServerTls(TlsFiles files) : state_(std::make_unique<State>()) {
  state_->files = std::move(files);
}

ServerTls::~ServerTls() = default;

void ServerTls::AddListeningPort(grpc::ServerBuilder& builder, const std::string& address,
                                 int* port) const {
  Feed& feed = *state_->feeds.emplace_back(std::make_unique<Feed>(state_->current));
  builder.AddListeningPort(address, std::make_shared<FedCredentials>(feed), port);
}

absl::StatusOr<bool> ServerTls::Reload(absl::Time now) {
  const TlsFiles& files = state_->files;
  bool changed = state_->certificate_watch.Changed(files.certificate);
  changed |= state_->key_watch.Changed(files.key);
  changed |= !files.client_ca.empty() && state_->client_ca_watch.Changed(files.client_ca);
  // Refused files are tried again, since a certificate may have become valid.
  if (!changed && state_->last_read.ok()) return false;
  absl::StatusOr<Material> read = Read(files, now);
  const bool repeats = std::exchange(state_->last_read, read.status()) == read.status() && !changed;
  if (!read.ok()) return repeats ? absl::StatusOr<bool>(false) : read.status();
  const std::shared_ptr<const Material> old = state_->current.load();
  if (old != nullptr && *old == *read) return false;
  state_->current = std::make_shared<const Material>(*std::move(read));
  return true;
}

absl::Time ServerTls::expiry() const { return state_->current.load()->identity.expiry; }

std::string ServerTls::Describe() const {
  const std::shared_ptr<const Material> material = state_->current.load();
  const auto fingerprints = [](const std::string& pem) {
    return absl::StrJoin(*Certificate::ParseAll(AsBytes(pem)), " ",
                         [](std::string* out, const Certificate& certificate) {
                           *out += certificate.Fingerprint();
                         });
  };
  const std::string& authorities = material->client_authorities;
  return absl::StrCat("expires ", FormatUtc(material->identity.expiry), "; chain ",
                      fingerprints(material->identity.chain), "; client CAs ",
                      authorities.empty() ? "none" : fingerprints(authorities));
}

}  // namespace stampede
