#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "rsa/hash.h"
#include "rsa/padding.h"
#include "rsa/purpose.h"

namespace stampede {

// What a key may be used for, with defaults filled in. The lists are ascending, without repeats.
struct Policy {
  // For a key whose policy states nothing but the purpose.
  static Policy Default(Purpose purpose);

  bool Allows(Padding padding) const { return absl::c_linear_search(paddings, padding); }
  // Does not govern MGF1's hash.
  bool Allows(Hash hash) const { return absl::c_linear_search(hashes, hash); }
  bool Disables(uint32_t version) const { return absl::c_binary_search(disabled, version); }
  bool Retires(uint32_t version) const { return absl::c_binary_search(retired, version); }

  bool operator==(const Policy&) const = default;

  Purpose purpose = Purpose::kSign;
  std::vector<Padding> paddings;  // Empty for blind signing, as are the hashes.
  std::vector<Hash> hashes;
  std::optional<uint32_t> primary;  // As written. StoredKey::primary is the one in force.
  std::vector<uint32_t> disabled;
  std::vector<uint32_t> retired;  // Only for Purpose::kSign, and never the primary.
  bool jwks = false;         // Whether anyone may fetch the public keys. Only for Purpose::kSign.
  bool audits_each = false;  // Whether a result waits for a line of its own in the audit log.
  std::string passphrase_file;  // As written. Empty if there is none.
  bool passphrase_is_wrapped = false;
  // Which are written out, and so override a key file's marks.
  bool states_purpose = false, states_paddings = false, states_hashes = false;
};

// The part of a policy that applies whatever is wrong with the rest, or with the key's other files.
struct Revocations {
  std::vector<uint32_t> disabled;   // Ascending.
  std::optional<uint32_t> primary;  // Takes over from a revoked one, if it is serving already.
  std::vector<uint32_t> retired;    // Ascending.
  bool audits_each = false;
};

}  // namespace stampede
