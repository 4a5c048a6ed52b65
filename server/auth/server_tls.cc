#include "server/auth/server_tls.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/tls/certificate.h"

namespace stampede {
namespace {

absl::StatusOr<TlsMaterial> Read(const TlsFiles& files, absl::Time now) {
  absl::StatusOr<TlsIdentity> identity = ReadTlsIdentity(files.certificate, files.key, now);
  if (!identity.ok()) return identity.status();
  absl::StatusOr<std::string> authorities =
      files.client_ca.empty() ? std::string() : ReadAuthorities("--tls-client-ca", files.client_ca);
  if (!authorities.ok()) return authorities.status();
  return TlsMaterial{*std::move(identity), *std::move(authorities)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<ServerTls>> ServerTls::Open(TlsFiles files, absl::Time now) {
  std::unique_ptr<ServerTls> tls(new ServerTls(std::move(files)));
  if (const absl::StatusOr<bool> read = tls->Reload(now); !read.ok()) return read.status();
  return tls;
}

absl::StatusOr<bool> ServerTls::Reload(absl::Time now) {
  bool changed = certificate_watch_.Changed(files_.certificate);
  changed |= key_watch_.Changed(files_.key);
  changed |= !files_.client_ca.empty() && client_ca_watch_.Changed(files_.client_ca);
  // Refused files are tried again, since a certificate may have become valid.
  if (!changed && last_read_.ok()) return false;
  absl::StatusOr<TlsMaterial> read = Read(files_, now);
  const bool repeats = std::exchange(last_read_, read.status()) == read.status() && !changed;
  if (!read.ok()) return repeats ? absl::StatusOr<bool>(false) : read.status();
  const std::shared_ptr<const TlsMaterial> old = current();
  if (old != nullptr && *old == *read) return false;
  current_.Set(std::make_shared<const TlsMaterial>(*std::move(read)));
  return true;
}

std::string ServerTls::Describe() const {
  const std::shared_ptr<const TlsMaterial> material = current();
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
