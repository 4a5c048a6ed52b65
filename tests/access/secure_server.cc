#include "tests/access/secure_server.h"

#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rsa/evp_key.h"
#include "rsa/test_keys.h"

namespace stampede {
namespace {

constexpr char kRules[] = R"(rules:
  - identity: spiffe://example.org/member
    keys: [jwt, "wr*", blind]
    operations: [sign, decrypt, blind_sign, get]
  - identity: pipeline
    token_sha256: 9dca666eb54730714630d1519264a7bf1eeaad00b8f2edc90d3ecbfad928d163
    keys: [jwt, "wr*", blind]
    operations: [sign, decrypt, blind_sign, get]
  - identity: neighbour.example.org
    keys: ["neighbour-*"]
    operations: [sign, decrypt, blind_sign, get]
)";

template <class Batch, class Request>
std::string BatchOf(const Request& request) {
  Batch batch;
  *batch.add_requests() = request;
  return batch.SerializeAsString();
}

v1::VerifyRequest VerifyRequestFor(const std::string& message) {
  const OpenSslPtr<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  Bytes signature(JwtKey().public_key().size());
  size_t size = signature.size();
  CHECK_EQ(
      EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, ToEvpKey(JwtKey()).get()),
      1);
  CHECK_EQ(EVP_DigestSign(context.get(), signature.data(), &size, AsBytes(message).data(),
                          message.size()),
           1);
  v1::VerifyRequest request;
  request.set_key("jwt");
  request.set_padding(v1::PADDING_PKCS1_V15);
  request.set_hash(v1::HASH_SHA256);
  request.set_message(message);
  request.set_signature(AsText(signature));
  return request;
}

}  // namespace

v1::DecryptRequest DecryptRequestFor(const std::string& plaintext) {
  const EvpKeyContext context(EVP_PKEY_CTX_new(ToEvpKey(WrapKey().public_key()).get(), nullptr));
  Bytes ciphertext(WrapKey().public_key().size());
  size_t size = ciphertext.size();
  CHECK_EQ(EVP_PKEY_encrypt_init(context.get()), 1);
  CHECK_EQ(EVP_PKEY_encrypt(context.get(), ciphertext.data(), &size, AsBytes(plaintext).data(),
                            plaintext.size()),
           1);
  v1::DecryptRequest request;
  request.set_key("wrap");
  request.set_padding(v1::PADDING_PKCS1_V15);
  request.set_ciphertext(AsText(ciphertext));
  return request;
}

ServerProcess::Options SecureServerTest::SecureOptions() const {
  const TestCertificate pair = server_ca_.IssueServer();
  return {.key_files = {{"jwt.pem", TestPem(JwtKey())},
                        {"other.pem", TestPem(OldJwtKey())},
                        {"wrap.pem", TestPem(WrapKey())},
                        {"wrap.yaml", "purpose: decrypt\npaddings: [pkcs1v15]\n"},
                        {"blind.pem", TestPem(*TestKey(1024, 1024, 65537, 3))},
                        {"blind.yaml", "purpose: blind_sign\n"}},
          .flags = {"--access={dir}/access.yaml", "--tls-cert={dir}/tls.crt",
                    "--tls-key={dir}/tls.key", "--tls-client-ca={dir}/ca.crt"},
          .files = {{"access.yaml", kRules},
                    {"tls.crt", pair.certificate},
                    {"tls.key", pair.key},
                    {"ca.crt", client_ca_.certificate()}}};
}

RawClient SecureServerTest::Caller(const TestCertificate& certificate,
                                   std::vector<std::string> authorization) const {
  return RawClient(server->grpc_address(),
                   grpc::SslCredentials({.pem_root_certs = server_ca_.certificate(),
                                         .pem_private_key = certificate.key,
                                         .pem_cert_chain = certificate.certificate}),
                   std::move(authorization));
}

void SecureServerTest::Reload(const std::string& file, const std::string& content,
                              const std::string& subject, const std::string& action) const {
  const std::string line = absl::StrCat(R"("subject":")", subject, R"(","action":")", action, "\"");
  const std::vector<std::string> between = absl::StrSplit(server->Log(), line);
  server->Write(file, content);
  server->Signal(SIGHUP);
  ASSERT_TRUE(server->AwaitLog(line, between.size())) << server->Log();
}

std::map<std::string, std::string> SecureServerTest::RequestForEachRpc() {
  const v1::SignRequest sign = SignRequestFor("jwt");
  const v1::DecryptRequest decrypt = DecryptRequestFor("hello");
  v1::BlindSignRequest blind;
  blind.set_key("blind");
  blind.set_blinded_message(std::string(256, '\x01'));
  const v1::VerifyRequest verify = VerifyRequestFor("hello");
  v1::EncryptRequest encrypt;
  encrypt.set_key("wrap");
  encrypt.set_padding(v1::PADDING_PKCS1_V15);
  encrypt.set_plaintext("hello");
  v1::GetKeyRequest get;
  get.set_key("jwt");
  return {{"Sign", sign.SerializeAsString()},
          {"Decrypt", decrypt.SerializeAsString()},
          {"BlindSign", blind.SerializeAsString()},
          {"Verify", verify.SerializeAsString()},
          {"Encrypt", encrypt.SerializeAsString()},
          {"BatchVerify", BatchOf<v1::BatchVerifyRequest>(verify)},
          {"BatchEncrypt", BatchOf<v1::BatchEncryptRequest>(encrypt)},
          {"BatchSign", BatchOf<v1::BatchSignRequest>(sign)},
          {"BatchDecrypt", BatchOf<v1::BatchDecryptRequest>(decrypt)},
          {"BatchBlindSign", BatchOf<v1::BatchBlindSignRequest>(blind)},
          {"GetKey", get.SerializeAsString()},
          {"ListKeys", ""},
          {"GetServerInfo", ""}};
}

}  // namespace stampede
