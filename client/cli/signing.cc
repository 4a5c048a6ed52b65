#include <openssl/evp.h>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/openssl.h"
#include "client/cli/commands.h"
#include "client/files.h"
#include "client/library/client.h"
#include "client/wire.h"

namespace stampede {
namespace {

absl::StatusOr<std::string> HashFile(const std::string& path, Hash hash) {
  const OpenSslPtr<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  CHECK(EVP_DigestInit(context.get(), EVP_get_digestbyname(HashName(hash))));
  absl::Status status = ReadPieces(path, [&](std::string_view piece) {
    CHECK(EVP_DigestUpdate(context.get(), piece.data(), piece.size()));
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  DigestBuffer digest;
  CHECK(EVP_DigestFinal(context.get(), digest.data(), nullptr));
  return std::string(AsText({digest.data(), DigestSize(hash)}));
}

template <class Request>
absl::StatusOr<Request> RequestFor(const SignOptions& options) {
  const absl::StatusOr<std::string> digest =
      options.digest ? *options.digest : HashFile(options.input, options.hash);
  if (!digest.ok()) return digest.status();
  Request request;
  request.set_key(options.key);
  request.set_key_version(options.key_version);
  request.set_padding(ToProto(options.padding));
  request.set_hash(ToProto(options.hash));
  request.set_digest(*digest);
  if (options.salt_length) request.set_salt_length(*options.salt_length);
  return request;
}

}  // namespace

absl::Status RunSign(Client& client, const SignOptions& options) {
  const absl::StatusOr<v1::SignRequest> request = RequestFor<v1::SignRequest>(options);
  const Result response = request.ok() ? client.Sign(*request) : request.status();
  if (!response.ok()) return response.status();
  return WriteOutput(options.output, response->bytes, Readers::kAnyone);
}

absl::Status RunVerify(Client& client, const VerifyOptions& options) {
  if (options.signature == kStandardStream && options.input == kStandardStream && !options.digest) {
    return absl::InvalidArgumentError("standard input cannot give both the file and its signature");
  }
  const absl::StatusOr<std::string> signature = ReadRsaBlock(options.signature, "the signature");
  if (!signature.ok()) return signature.status();
  absl::StatusOr<v1::VerifyRequest> request = RequestFor<v1::VerifyRequest>(options);
  if (!request.ok()) return request.status();
  request->set_signature(*signature);
  const Result verdict = client.Verify(*request);
  if (!verdict.ok()) return verdict.status();
  return Print(
      absl::StrCat("Signed by version ", verdict->key_version, " of key ", options.key, "\n"));
}

}  // namespace stampede
