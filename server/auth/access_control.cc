#include "server/auth/access_control.h"

#include <span>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "rsa/hash.h"
#include "server/auth/access_file.h"
#include "server/auth/authenticator.h"

namespace stampede {
namespace {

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
  ++version_;
  return true;
}

std::string AccessControl::Describe() const { return current_.Get()->description; }

}  // namespace stampede
