#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/connection.h"
#include "client/connection_options.h"
#include "client/errors.h"
#include "client/library/call.h"
#include "client/library/item.h"
#include "client/library/key_cache.h"
#include "stampede/v1/signer.pb.h"

namespace stampede {

class Lane;

struct ClientOptions {
  ConnectionOptions connection;
  int lanes = 4;             // Threads, each with a connection to every replica.
  int max_queued = 262'144;  // Unanswered items, counting one more for each KiB of a request.
  int max_attempts = kUntilTheDeadline;                              // Within the deadline.
  std::chrono::nanoseconds key_lifetime = std::chrono::seconds(10);  // Of a cached public key.
  int max_lookup_attempts = kUntilTheDeadline;  // Lowers `max_attempts` for keys and listings.
};

// Signs and decrypts on a set of replicas. Concurrent calls merge into batch calls, and each keeps
// its own deadline, cancellation and error. UNAVAILABLE and RESOURCE_EXHAUSTED are retried, and so
// is a key or a version that one replica lacks. HANDSHAKE_FAILED ends a call in about a second.
// Thread-safe.
class Client {
 public:
  // Reads the credentials, whose files it then follows, and connects on the first call.
  static absl::StatusOr<std::unique_ptr<Client>> Create(ClientOptions options);
  // Unanswered callbacks get CANCELLED.
  ~Client();

  // These never block. With `max_queued` reached, they fail with CLIENT_QUEUE_FULL.
  void Sign(const v1::SignRequest& request, Callback done, const CallOptions& options = {});
  void Decrypt(const v1::DecryptRequest& request, Callback done, const CallOptions& options = {});
  void BlindSign(const v1::BlindSignRequest& request, Callback done,
                 const CallOptions& options = {});

  // The rest block, and so fail within a callback.
  Result Sign(const v1::SignRequest& request, const CallOptions& options = {});
  Result Decrypt(const v1::DecryptRequest& request, const CallOptions& options = {});
  Result BlindSign(const v1::BlindSignRequest& request, const CallOptions& options = {});

  // Any number of requests under one deadline, with results in their order. They wait for room, and
  // leave half the queue to single calls.
  std::vector<Result> SignMany(std::span<const v1::SignRequest> requests,
                               const CallOptions& options = {});
  std::vector<Result> DecryptMany(std::span<const v1::DecryptRequest> requests,
                                  const CallOptions& options = {});
  std::vector<Result> BlindSignMany(std::span<const v1::BlindSignRequest> requests,
                                    const CallOptions& options = {});

  // These run in this process, on the cached public key, and block only to fetch that. A signature
  // that is not valid is the error INVALID_SIGNATURE.
  Result Verify(const v1::VerifyRequest& request, std::optional<absl::Duration> timeout = {});
  Result Encrypt(const v1::EncryptRequest& request, std::optional<absl::Duration> timeout = {});

  KeyCache& keys() { return keys_; }
  // Unmerged, uncached calls.
  const Connection& connection() const { return connection_; }

 private:
  Client(ClientOptions options, Endpoint endpoint);

  Item NewItem(Item::Method method, const google::protobuf::MessageLite& request, Callback done,
               const CallOptions& options) const;
  // False, with `item` untouched, if the lanes hold `max_queued`.
  bool TrySubmit(Item& item, int max_queued);
  void Submit(Item item);
  Result Await(Item item);
  template <class Request>
  std::vector<Result> AwaitMany(Item::Method method, std::span<const Request> requests,
                                const CallOptions& options);

  const ClientOptions options_;
  const Connection connection_;
  KeyCache keys_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace stampede
