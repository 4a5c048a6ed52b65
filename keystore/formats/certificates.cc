#include "keystore/formats/certificates.h"

#include <openssl/err.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <tuple>

#include "base/tls/certificate.h"
#include "base/tls/pem.h"
#include "keystore/formats/spelling.h"
#include "rsa/evp_key.h"

namespace stampede {
namespace {

bool IsSelfIssued(const Certificate& certificate) { return certificate.IsIssuerOf(certificate); }

bool Certifies(const Certificate& certificate, const PublicKey& key) {
  const EVP_PKEY* certified = X509_get0_pubkey(certificate.x509());
  return certified != nullptr && ToPublicKey(certified) == absl::StatusOr<PublicKey>(key);
}

// The best first.
void Append(std::span<const Bytes> ders, std::vector<Certificate>& all) {
  const auto first = std::ssize(all);
  for (const Bytes& der : ders) {
    if (auto certificate = Certificate::FromDer(der)) all.push_back(*std::move(certificate));
  }
  std::ranges::stable_sort(all.begin() + first, all.end(), std::greater(), [](const auto& one) {
    return std::tuple(!IsSelfIssued(one), one.not_after());
  });
}

}  // namespace

std::vector<Bytes> FindCertificates(ByteView contents) {
  constexpr std::string_view kBegin = "-----BEGIN ";
  const SecretBytes bare = Unwrap(contents);
  std::vector<Bytes> found;
  for (ByteView der = bare; const auto next = Certificate::FromDer(der);) {
    der = der.subspan(std::min(der.size(), found.emplace_back(next->Der()).size()));
  }
  // One at a time, so that a damaged one costs no other, and no key is decoded.
  std::string_view text = AsText(bare);
  for (size_t start = 0; (start = text.find(kBegin)) != std::string_view::npos;) {
    const std::string_view block = text.substr(start, text.find(kBegin, start + 1) - start);
    text.remove_prefix(start + block.size());
    if (!block.substr(0, block.find("-----", kBegin.size())).ends_with("CERTIFICATE")) continue;
    const auto one = Certificate::ParseAll(TidyPem(block));
    found.push_back(one.ok() ? one->front().Der() : Bytes());
  }
  return found;
}

std::vector<Bytes> ChainOf(const PublicKey& key, std::span<const Bytes> within,
                           std::span<const Bytes> beside) {
  std::vector<Certificate> rest;
  Append(beside, rest);
  Append(within, rest);
  std::vector<Bytes> chain;
  size_t size = 0;
  auto next = std::ranges::find_if(rest, [&](const auto& one) { return Certifies(one, key); });
  while (next != rest.end() && (size += next->Der().size()) <= kMaxChainBytes) {
    const Certificate last = std::move(*next);
    rest.erase(next);
    if (std::ranges::count(chain, last.Der()) > 0) break;
    chain.push_back(last.Der());
    if (IsSelfIssued(last)) break;
    next = std::ranges::find_if(rest, [&](const auto& one) { return one.IsIssuerOf(last); });
  }
  ERR_clear_error();
  return chain;
}

}  // namespace stampede
