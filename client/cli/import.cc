#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/add_version.h"
#include "client/cli/commands.h"
#include "client/files.h"

namespace stampede {
namespace {

constexpr size_t kMaxSecretSize = size_t{1} << 20;

absl::Status Fault(const std::string& path, std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat(path == kStandardStream ? "standard input" : path, ": ", cause));
}

// Takes a pipe too.
absl::StatusOr<SecretBytes> ReadSecret(const std::string& path) {
  SecretBytes contents;
  absl::Status status = ReadPieces(path, [&](std::string_view piece) {
    contents.insert(contents.end(), piece.begin(), piece.end());
    return contents.size() <= kMaxSecretSize ? absl::OkStatus()
                                             : Fault(path, "it exceeds the limit of 1 MiB");
  });
  if (!status.ok()) return status;
  return contents;
}

absl::StatusOr<KeyFile> ReadKey(const ImportOptions& options, ByteView contents) {
  std::optional<SecretBytes> passphrase;
  if (const std::string& path = options.passphrase_file; !path.empty()) {
    absl::StatusOr<SecretBytes> text = ReadSecret(path);
    if (!text.ok()) return text.status();
    text = ParsePassphraseFile(*text);
    if (!text.ok()) return Fault(path, text.status().message());
    passphrase = *std::move(text);
  }
  absl::StatusOr<KeyFile> file = ImportKeyFile(contents, passphrase);
  if (!file.ok()) return Fault(options.input, file.status().message());
  return file;
}

// Unset if neither the flag nor the file says.
absl::StatusOr<std::optional<Purpose>> ChoosePurpose(const ImportOptions& options,
                                                     const KeyMarks& marks) {
  if (marks.purpose && options.purpose.value_or(*marks.purpose) != marks.purpose) {
    return Fault(options.input, absl::StrCat("it was made for the purpose ",
                                             PurposeName(*marks.purpose), "; leave out --purpose"));
  }
  if (options.purpose || marks.purpose) return options.purpose ? options.purpose : marks.purpose;
  if (marks.signs != marks.decrypts) return marks.signs ? Purpose::kSign : Purpose::kDecrypt;
  if (marks.signs) return std::nullopt;
  return Fault(options.input, "its use, key_ops or alg leaves it nothing to do; give --purpose");
}

}  // namespace

absl::Status RunImport(const ImportOptions& options) {
  if (options.passphrase_file == kStandardStream && options.input == kStandardStream) {
    return Fault(options.input, "it cannot give both the key and its passphrase");
  }
  const absl::StatusOr<SecretBytes> contents = ReadSecret(options.input);
  if (!contents.ok()) return contents.status();
  if (const auto history = ParseVaultKey(*contents)) {
    if (!history->ok()) return Fault(options.input, history->status().message());
    if (options.purpose) return AddHistory(options, **history);
    return Fault(options.input,
                 "a key of Vault's both signs and decrypts, and here it does one; give --purpose");
  }

  absl::StatusOr<KeyFile> file = ReadKey(options, *contents);
  if (!file.ok()) return file.status();
  const auto purpose = ChoosePurpose(options, file->marks);
  if (!purpose.ok()) return purpose.status();
  const JoseAlgorithm*& algorithm = file->marks.algorithm;
  if (algorithm != nullptr && algorithm->purpose != *purpose) algorithm = nullptr;
  file->marks.signs = file->marks.decrypts = true;  // The purpose has taken their place.

  NewVersionOptions destination = static_cast<const NewVersionOptions&>(options);
  destination.purpose = *purpose;
  return AddVersion(destination, [&](const NextVersion& next) -> absl::StatusOr<KeyFile> {
    const PublicKey& key = file->key->public_key();
    for (const StoredVersion& version : next.earlier) {
      if (version.public_key() != key) continue;
      return Fault(options.input, absl::StrCat("it is version ", version.version, " of key ",
                                               options.name, " already"));
    }
    absl::Status status = CheckOnePurpose(options.folder, key, next.policy.purpose);
    if (!status.ok()) return status;
    return file;
  });
}

}  // namespace stampede
