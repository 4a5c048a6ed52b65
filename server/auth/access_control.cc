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

// Ten thousand rules, as indented JSON in UTF-16, with room to spare.
constexpr size_t kMaxAccessFileSize = size_t{16} << 20;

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

AccessControl::AccessControl(Options options)
    : options_(std::move(options)), watch_(kMaxAccessFileSize) {}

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

AccessControl::Reading AccessControl::Read(const FileWatch& watch,
                                           const std::filesystem::path& file) {
  const absl::StatusOr<SecretBytes> contents = watch.Read(file);
  if (!contents.ok()) return contents.status();
  const absl::StatusOr<std::vector<Rule>> rules = ParseAccessFile(AsText(*contents));
  if (!rules.ok()) return rules.status();
  return std::make_shared<const Generation>(*rules, HexSha256(*contents));
}

absl::StatusOr<bool> AccessControl::Reload(bool at_once) {
  if (watch_.Changed(options_.file)) {
    next_ = std::async(std::launch::async, Read, watch_, options_.file);
    if (!at_once) return false;
  }
  if (!next_.valid()) return false;
  const Reading next = next_.get();
  if (absl::IsAborted(next.status())) watch_ = FileWatch(kMaxAccessFileSize);  // Look again.
  if (!next.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--access ", FileFault(options_.file, next.status().message()).message()));
  }
  current_.Set(*next);
  ++version_;
  return true;
}

std::string AccessControl::Describe() const { return current_.Get()->description; }

}  // namespace stampede
