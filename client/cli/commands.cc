#include "client/cli/commands.h"

#include "client/library/client.h"

namespace stampede {

absl::Status WithClient(const ConnectionOptions& options,
                        absl::FunctionRef<absl::Status(Client&)> run) {
  // A person is waiting, and would rather hear soon that there is no server.
  const auto client = Client::Create({.connection = options, .lanes = 1, .max_attempts = 5});
  return client.ok() ? run(**client) : client.status();
}

}  // namespace stampede
