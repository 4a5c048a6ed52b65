#include <iostream>
#include <utility>

#include "client/cli/commands.h"
#include "client/files.h"
#include "client/library/client.h"
#include "client/wire.h"

namespace stampede {
namespace {

template <class Request>
Request RequestFor(const EncryptionOptions& options) {
  Request request;
  request.set_key(options.key);
  request.set_key_version(options.key_version);
  request.set_padding(ToProto(options.padding));
  // What does not apply to the padding is sent all the same, to be refused by name.
  if (options.hash || options.padding == Padding::kOaep) {
    request.set_hash(ToProto(options.hash.value_or(Hash::kSha256)));
  }
  if (options.mgf1_hash) request.set_mgf1_hash(ToProto(*options.mgf1_hash));
  request.set_label(options.label);
  return request;
}

}  // namespace

absl::Status RunEncrypt(Client& client, const EncryptionOptions& options) {
  absl::StatusOr<std::string> plaintext = ReadRsaBlock(options.input, "the plaintext");
  if (!plaintext.ok()) return plaintext.status();
  auto request = RequestFor<v1::EncryptRequest>(options);
  request.set_plaintext(*std::move(plaintext));
  const Result response = client.Encrypt(request);
  WipeString(*request.mutable_plaintext());
  if (!response.ok()) return response.status();
  // A raw ciphertext does not say which version opens it.
  if (options.key_version == 0) {
    std::cerr << "Decrypt it with --key-version " << response->key_version << "\n";
  }
  return WriteOutput(options.output, response->bytes, Readers::kAnyone);
}

absl::Status RunDecrypt(Client& client, const EncryptionOptions& options) {
  const absl::StatusOr<std::string> ciphertext = ReadRsaBlock(options.input, "the ciphertext");
  if (!ciphertext.ok()) return ciphertext.status();
  auto request = RequestFor<v1::DecryptRequest>(options);
  request.set_ciphertext(*ciphertext);
  Result response = client.Decrypt(request);
  if (!response.ok()) return response.status();
  std::string& plaintext = response->bytes;
  absl::Status status = WriteOutput(options.output, plaintext, Readers::kOwner);
  WipeString(plaintext);
  return status;
}

}  // namespace stampede
