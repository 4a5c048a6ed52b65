#include "server/frontends/vault/tls_sessions.h"

#include <openssl/pem.h>

#include "absl/log/check.h"
#include "absl/log/die_if_null.h"
#include "base/tls/certificate.h"

namespace stampede::vault {
namespace {

// ServerTls has validated `material`. Should OpenSSL refuse a part even so, handshakes fail.
SSL_CTX* NewContext(const TlsMaterial& material) {
  SSL_CTX* context = ABSL_DIE_IF_NULL(SSL_CTX_new(TLS_server_method()));
  CHECK(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION));
  CHECK(SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"));
  // No session is resumed, so each client is verified by the authorities of the moment.
  SSL_CTX_set_options(context,
                      SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CLEANSE_PLAINTEXT);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);

  const auto chain = Certificate::ParseAll(AsBytes(material.identity.chain)).value();
  SSL_CTX_use_certificate(context, chain.front().x509());
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].x509());
  const Bio pem = NewReadingBio(AsBytes(material.identity.key.data()));
  SSL_CTX_use_PrivateKey(
      context, EvpKey(PEM_read_bio_PrivateKey(pem.get(), nullptr, nullptr, nullptr)).get());
  if (material.client_authorities.empty()) return context;
  const auto authorities = Certificate::ParseAll(AsBytes(material.client_authorities)).value();
  for (const Certificate& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.x509());
  }
  // An authority may be an intermediate.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  return context;
}

}  // namespace

TlsSession TlsSessions::New(int descriptor) {
  const std::lock_guard lock(mutex_);
  if (const auto latest = tls_.files.current(); latest != material_.lock()) {
    context_.reset(NewContext(*latest));
    material_ = latest;
  }
  TlsSession session;
  tls_.handshakes.Introduce(descriptor,
                            [&] { session.reset(ABSL_DIE_IF_NULL(SSL_new(context_.get()))); });
  return session;
}

std::string CertificateOf(const SSL* session) {
  if (SSL_get0_peer_certificate(session) == nullptr ||
      SSL_get_verify_result(session) != X509_V_OK) {
    return "";
  }
  return Certificate(SSL_get1_peer_certificate(session)).Pem();
}

}  // namespace stampede::vault
