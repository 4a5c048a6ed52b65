#include "server/access/access_control.h"

#include <grpc/grpc_security.h>
#include <grpcpp/server_context.h>

#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/openssl.h"
#include "rsa/hash.h"
#include "server/access/access_file.h"
#include "server/access/authenticator.h"

namespace stampede {
namespace {

// Points into `connection`. Empty without TLS, or if the client showed none.
std::string_view PeerCertificate(const grpc_auth_context* connection) {
  grpc_auth_property_iterator properties =
      grpc_auth_context_find_properties_by_name(connection, GRPC_X509_PEM_CERT_PROPERTY_NAME);
  const grpc_auth_property* pem = grpc_auth_property_iterator_next(&properties);
  return pem == nullptr ? std::string_view() : std::string_view(pem->value, pem->value_length);
}

std::string HexSha256(ByteView contents) {
  DigestBuffer buffer;
  return absl::BytesToHexString(AsText(Digest(Hash::kSha256, contents, buffer)));
}

}  // namespace

// What one reading of the file gave.
struct AccessControl::Generation {
  Generation(std::span<const Rule> rules, std::string_view file_hash)
      : authenticator(rules),
        description(absl::StrCat(rules.size(), rules.size() == 1 ? " rule" : " rules",
                                 "; the file's SHA-256 is ", file_hash)) {}

  const Authenticator authenticator;
  const std::string description;
};

absl::StatusOr<std::unique_ptr<AccessControl>> AccessControl::Open(Options options) {
  std::unique_ptr<AccessControl> access(new AccessControl(std::move(options)));
  if (const absl::StatusOr<bool> read = access->Reload(); !read.ok()) return read.status();
  return access;
}

AccessControl::AccessControl(Options options) : options_(std::move(options)) {}

AccessControl::~AccessControl() = default;

absl::StatusOr<std::shared_ptr<const Grants>> AccessControl::Authenticate(
    grpc::ServerContextBase& context) const {
  Credentials credentials;
  const auto [first, last] = context.client_metadata().equal_range("authorization");
  credentials.authorization_headers = static_cast<int>(std::distance(first, last));
  if (first != last) credentials.authorization = {first->second.data(), first->second.size()};
  // The C++ wrapper of this would allocate for each call, and copy.
  const std::unique_ptr<grpc_auth_context, FreeWith<grpc_auth_context_release>> connection(
      grpc_call_auth_context(context.c_call()));
  credentials.certificate = PeerCertificate(connection.get());
  return Authenticate(credentials, absl::Now());
}

absl::StatusOr<std::shared_ptr<const Grants>> AccessControl::Authenticate(
    const Credentials& credentials, absl::Time now) const {
  if (credentials.authorization_headers > 1) {
    return absl::UnauthenticatedError("the call has several authorization headers; send one");
  }
  if (credentials.authorization_headers == 1) {
    return current_.Get()->authenticator.ByToken(credentials.authorization);
  }
  if (!options_.has_client_ca) return absl::UnauthenticatedError("the call has no bearer token");
  if (credentials.certificate.empty()) {
    return absl::UnauthenticatedError("the call has no client certificate and no bearer token");
  }
  return current_.Get()->authenticator.ByCertificate(credentials.certificate, now);
}

absl::StatusOr<bool> AccessControl::Reload() {
  const auto fault = [&](const absl::Status& cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("--access ", FileFault(options_.file, cause.message()).message()));
  };
  if (!watch_.Changed(options_.file)) return false;
  const absl::StatusOr<SecretBytes> contents = watch_.Read(options_.file);
  if (absl::IsAborted(contents.status())) watch_ = {};  // It is being written, so look again.
  if (!contents.ok()) return fault(contents.status());
  const absl::StatusOr<std::vector<Rule>> rules = ParseAccessFile(AsText(*contents));
  if (!rules.ok()) return fault(rules.status());
  current_.Set(std::make_shared<const Generation>(*rules, HexSha256(*contents)));
  return true;
}

std::string AccessControl::Describe() const { return current_.Get()->description; }

}  // namespace stampede
