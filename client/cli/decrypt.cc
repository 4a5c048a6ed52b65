#include "base/secret_bytes.h"
#include "client/cli/commands.h"
#include "client/files.h"
#include "client/library/client.h"
#include "client/wire.h"

namespace stampede {

absl::Status RunDecrypt(Client& client, const DecryptOptions& options) {
  const absl::StatusOr<std::string> ciphertext = ReadRsaBlock(options.input, "the ciphertext");
  if (!ciphertext.ok()) return ciphertext.status();
  v1::DecryptRequest request;
  request.set_ciphertext(*ciphertext);
  request.set_key(options.key);
  request.set_key_version(options.key_version);
  request.set_padding(ToProto(options.padding));
  // What does not apply to the padding is sent all the same, for the server to refuse by name.
  if (options.hash || options.padding == Padding::kOaep) {
    request.set_hash(ToProto(options.hash.value_or(Hash::kSha256)));
  }
  if (options.mgf1_hash) request.set_mgf1_hash(ToProto(*options.mgf1_hash));
  request.set_label(options.label);

  Result response = client.Decrypt(request);
  if (!response.ok()) return response.status();
  std::string& plaintext = response->bytes;
  absl::Status status = WriteOutput(options.output, plaintext, Readers::kOwner);
  Wipe(plaintext.data(), plaintext.size());
  return status;
}

}  // namespace stampede
