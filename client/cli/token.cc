#include "client/token.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/token_hash.h"
#include "client/cli/commands.h"
#include "client/cli/draft_file.h"
#include "client/files.h"

namespace stampede {

absl::Status RunToken(const TokenOptions& options) {
  const absl::StatusOr<std::string> token =
      options.existing ? ReadTokenFile(options.file) : NewToken();
  if (!token.ok()) return token.status();
  if (!options.existing) {
    if (options.file == kStandardStream) {
      return absl::InvalidArgumentError("a new token goes into a file, not to standard output");
    }
    DraftFile file(options.file);
    absl::Status status = file.Write(*token + "\n");
    if (status.ok()) status = file.Publish();
    if (absl::IsAlreadyExists(status)) {
      return absl::AlreadyExistsError(
          absl::StrCat(options.file, " exists; --existing prints the hash of the token in it"));
    }
    if (!status.ok()) return status;
  }
  return Print(
      absl::StrCat("token_sha256: ", absl::BytesToHexString(AsText(HashToken(*token))), "\n"));
}

}  // namespace stampede
