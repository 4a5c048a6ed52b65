#pragma once

#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/secret_bytes.h"
#include "base/sha256.h"

namespace stampede {

// Turns wrapped passphrases into passphrases by an operator's command, which only a flag may name:
// whoever writes the key folder must not get to run programs. Thread-safe.
class Unwrapper {
 public:
  static Unwrapper& OfProcess();

  // Splits `command` at spaces outside quotation marks. False if those are unpaired, or it is
  // empty.
  bool Configure(std::string_view command);

  // Runs the command, for 30 s at most or until `stop`. Its answer stands for a few seconds, so
  // that keys which share a passphrase do not each wait for it. An error holds no secret.
  absl::StatusOr<SecretBytes> Unwrap(ByteView wrapped, const std::stop_token& stop = {});
  // Says that a passphrase has opened a key, so that its answer stands for good.
  void Confirm(ByteView passphrase);

 private:
  struct Answer {
    absl::StatusOr<SecretBytes> passphrase;
    Time expiry;
  };

  std::mutex mutex_;
  std::vector<std::string> words_;
  std::map<Sha256Digest, Answer> answers_;
};

}  // namespace stampede
