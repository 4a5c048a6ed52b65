#pragma once

#include <grpcpp/security/credentials.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/published.h"
#include "base/secret_bytes.h"
#include "client/connection_options.h"

namespace stampede {

// What one call shows the server.
struct CallerIdentity {
  bool operator==(const CallerIdentity&) const = default;

  std::shared_ptr<grpc::ChannelCredentials> transport;  // A new one when the TLS files change.
  std::string authorization;                            // That header, or empty.
};

// The token and the TLS files, followed as they are renewed. While a file is unusable, as in the
// middle of a renewal, what it last held serves. Owns no thread. Thread-safe.
class ClientCredentials {
 public:
  // An error names the flag and the file.
  static absl::StatusOr<std::unique_ptr<ClientCredentials>> Read(const ConnectionOptions& options);

  // One caller a second rereads the files first. The others make no system call.
  std::shared_ptr<const CallerIdentity> Get();

  void Reread();

  // Looks for another identity than one that the server has refused. True if there is one. Only the
  // server can tell half a token from a whole one, so if the files have nothing newer, the previous
  // token gets its turn again.
  bool Replace(const CallerIdentity& refused);

 private:
  using Clock = std::chrono::steady_clock;

  explicit ClientCredentials(ConnectionOptions options);

  const ConnectionOptions options_;
  Published<CallerIdentity> current_;
  std::atomic<Clock::time_point> due_;

  std::mutex mutex_;                    // Held to set `current_`. Guards the rest.
  std::vector<SecretBytes> tls_files_;  // As they last loaded.
  std::string from_file_;               // The header that the token's file last gave.
  std::string previous_;                // The one in use before that, until the server refuses it.
};

}  // namespace stampede
