#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/commands.h"
#include "keystore/folder/next_version.h"
#include "keystore/formats/key_file.h"
#include "keystore/formats/vault_key.h"

namespace stampede {

// What `keygen` and `import` share: adds the key that `make` gives to the folder, as a new key or
// as a next version, and prints what it did. Leaves all its files or none, however it ends.
absl::Status AddVersion(const NewVersionOptions& options,
                        absl::FunctionRef<absl::StatusOr<KeyFile>(const NextVersion&)> make);

// The same for all the versions of a new key, under their own numbers.
absl::Status AddHistory(const NewVersionOptions& options, const KeyHistory& history);

}  // namespace stampede
