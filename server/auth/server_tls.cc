#include "server/auth/server_tls.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/tls/certificate.h"

namespace stampede {
namespace {

// `pem` has been validated, or is empty.
std::vector<Certificate> Parse(const std::string& pem) {
  if (pem.empty()) return {};
  return *Certificate::ParseAll(AsBytes(pem));
}

// Why no client would take `chain` as a server's. Empty if they would.
std::string_view WhyUnfit(const std::vector<Certificate>& chain) {
  if (!chain.front().AllowsServers(/*as_issuer=*/false)) {
    return "the certificate is not for a server; it needs the extended key usage serverAuth, and "
           "the key usage digitalSignature";
  }
  for (size_t i = 1; i < chain.size() && chain[i].IsIssuerOf(chain[i - 1]); ++i) {
    if (chain[i].AllowsServers(/*as_issuer=*/true)) continue;
    return "an issuer in the chain may not vouch for a server; it needs CA:TRUE, and serverAuth if "
           "it has extended key usages";
  }
  return "";
}

void WarnOfShutOutClients(const TlsFiles& files, const TlsIdentity& identity) {
  const std::string kind = Parse(identity.chain).front().KeyKind();
  LOG_IF(WARNING, kind != "RSA" && kind != "P-256" && kind != "P-384")
      << "--tls-cert " << Printable(files.certificate) << ": its key is " << kind
      << ", whose signatures gRPC for Python does not accept in a handshake, so the Python client "
         "cannot connect; RSA, P-256 and P-384 suit every client";
}

bool KeepsEveryAuthority(const TlsMaterial& old, const TlsMaterial& next) {
  return std::ranges::all_of(Parse(old.client_authorities), [&](const Certificate& authority) {
    return absl::StrContains(next.client_authorities, authority.Pem());
  });
}

absl::Status CheckWhole(std::string_view flag, const FileWatch& watch,
                        const std::filesystem::path& file) {
  const absl::Status status = watch.Read(file).status();
  if (!absl::IsUnavailable(status)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(flag, " ", FileFault(file, status.message()).message()));
}

absl::StatusOr<TlsMaterial> Read(const TlsFiles& files, absl::Time now) {
  absl::StatusOr<TlsIdentity> identity = ReadTlsIdentity(files.certificate, files.key, now);
  if (!identity.ok()) return identity.status();
  if (const std::string_view cause = WhyUnfit(Parse(identity->chain)); !cause.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--tls-cert ", FileFault(files.certificate, cause).message()));
  }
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

absl::StatusOr<bool> ServerTls::Reload(absl::Time now, bool at_once) {
  bool changed = certificate_watch_.Changed(files_.certificate);
  changed |= key_watch_.Changed(files_.key);
  changed |= !files_.client_ca.empty() && client_ca_watch_.Changed(files_.client_ca);
  if (changed) last_read_.reset();
  // Refused files are tried again, since a certificate may have become valid.
  if (changed ? !at_once : last_read_ == absl::OkStatus()) return false;
  // Half a bundle can be valid, and would cut off every connection.
  absl::Status whole = CheckWhole("--tls-cert", certificate_watch_, files_.certificate);
  whole.Update(CheckWhole("--tls-client-ca", client_ca_watch_, files_.client_ca));
  absl::StatusOr<TlsMaterial> read = whole.ok() ? Read(files_, now) : whole;
  const bool repeats = std::exchange(last_read_, read.status()) == read.status();
  if (!read.ok()) return repeats ? absl::StatusOr<bool>(false) : read.status();
  const std::shared_ptr<const TlsMaterial> old = current();
  if (old != nullptr && *old == *read) return false;
  current_.Set(std::make_shared<const TlsMaterial>(*std::move(read)));
  if (old != nullptr && !KeepsEveryAuthority(*old, *current())) ++withdrawals_;
  WarnOfShutOutClients(files_, current()->identity);
  return true;
}

std::string ServerTls::Describe() const {
  const std::shared_ptr<const TlsMaterial> material = current();
  const auto fingerprints = [](const std::string& pem) {
    return absl::StrJoin(Parse(pem), " ", [](std::string* out, const Certificate& certificate) {
      *out += certificate.Fingerprint();
    });
  };
  const std::string& authorities = material->client_authorities;
  return absl::StrCat("expires ", FormatUtc(material->identity.expiry), "; chain ",
                      fingerprints(material->identity.chain), "; client CAs ",
                      authorities.empty() ? "none" : fingerprints(authorities));
}

}  // namespace stampede
