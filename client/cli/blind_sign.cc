#include "client/cli/commands.h"
#include "client/files.h"
#include "client/library/client.h"

namespace stampede {

absl::Status RunBlindSign(Client& client, const BlindSignOptions& options) {
  const absl::StatusOr<std::string> message = ReadRsaBlock(options.input, "the blinded message");
  if (!message.ok()) return message.status();
  v1::BlindSignRequest request;
  request.set_key(options.key);
  request.set_key_version(options.key_version);
  request.set_blinded_message(*message);

  const Result response = client.BlindSign(request);
  if (!response.ok()) return response.status();
  return WriteOutput(options.output, response->bytes, Readers::kAnyone);
}

}  // namespace stampede
