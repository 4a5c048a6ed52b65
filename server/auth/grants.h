#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/auth/key_patterns.h"

namespace stampede {

enum class Permission : uint8_t { kSign, kDecrypt, kBlindSign, kGet };
inline constexpr std::array kAllPermissions = {Permission::kSign, Permission::kDecrypt,
                                               Permission::kBlindSign, Permission::kGet};

// As in the access file's `operations`.
constexpr const char* PermissionName(Permission permission) {
  constexpr std::array kNames = {"sign", "decrypt", "blind_sign", "get"};
  return kNames[static_cast<size_t>(permission)];
}

struct Quota {
  static constexpr uint32_t kAnyRate = UINT32_MAX;

  std::string owner;         // The identity that is charged.
  uint32_t rate = kAnyRate;  // In private operations a second.
};

// What one caller may do. Immutable, so a call keeps its grants across a reload.
class Grants {
 public:
  // For each permission, the keys that it covers.
  using Keys = std::array<KeyPatterns, kAllPermissions.size()>;

  // For a server with no access file. Its identity is empty.
  static const std::shared_ptr<const Grants>& Everything();

  // Allows whatever any of `parts` does.
  Grants(std::string identity, std::vector<std::shared_ptr<const Keys>> parts,
         absl::Time expiry = absl::InfiniteFuture(), Quota quota = {})
      : identity_(std::move(identity)),
        parts_(std::move(parts)),
        expiry_(expiry),
        quota_(std::move(quota)) {}

  // For logs. It may come from a certificate, so escape it.
  const std::string& identity() const { return identity_; }

  // That of the credential which proved the identity.
  absl::Time expiry() const { return expiry_; }

  // The lowest that its rules give, to any of its names.
  const Quota& quota() const { return quota_; }

  // Whether no rule names this caller.
  bool empty() const { return parts_.empty(); }

  // Takes no lock and does not allocate. The key need not exist.
  bool Allows(Permission permission, std::string_view key_name) const;

 private:
  std::string identity_;
  std::vector<std::shared_ptr<const Keys>> parts_;
  absl::Time expiry_;
  Quota quota_;
};

// UNAUTHENTICATED says why a caller has none, and holds no text of its that is not verified.
// UNAVAILABLE means that the key that its JWT names has yet to be fetched.
using GrantsOrError = absl::StatusOr<std::shared_ptr<const Grants>>;

}  // namespace stampede
