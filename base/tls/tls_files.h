#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/secret_bytes.h"

// Reads the PEM files of either end of TLS, and gives them back in the clean form that gRPC takes.
// An error reads "FLAG FILE: CAUSE".

namespace stampede {

// A certificate chain and its key, which match and are valid now.
struct TlsIdentity {
  bool operator==(const TlsIdentity&) const = default;

  std::string chain;
  SecretVector<char> key;  // Ends in a NUL.
  absl::Time expiry;       // Of the first certificate.
};

// The files of --tls-cert and --tls-key, which may be the same.
absl::StatusOr<TlsIdentity> ReadTlsIdentity(const std::filesystem::path& certificate_file,
                                            const std::filesystem::path& key_file, absl::Time now);

// One or more certificates to trust.
absl::StatusOr<std::string> ReadAuthorities(std::string_view flag,
                                            const std::filesystem::path& file);

}  // namespace stampede
