#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/connection_options.h"
#include "client/files.h"
#include "keystore/folder/version_step.h"
#include "rsa/hash.h"
#include "rsa/padding.h"
#include "rsa/purpose.h"

// The subcommands that docs/cli.md describes. They print their own results, and an
// error's message is for the user. A `key_version` of 0 means the primary.

namespace stampede {

class Client;

struct NewVersionOptions {
  std::string name;
  std::string folder;
  std::optional<Purpose> purpose;  // Unset means as the key has it, or for a new key the default.
  bool callers_ready = false;      // They send `key_version`.
  std::string wrapped_passphrase_file;  // For a new key. Empty for none.
};

struct KeygenOptions : NewVersionOptions {
  static constexpr int kDefaultBits = 2048;

  // Unset means as the key has it, or for a new key the default.
  std::optional<int> bits, primes;
  std::optional<size_t> salt_length;
};
absl::Status RunKeygen(const KeygenOptions& options);

struct ImportOptions : NewVersionOptions {
  std::string input = kStandardStream;
  std::string passphrase_file;  // Empty for none.
};
absl::Status RunImport(const ImportOptions& options);

struct StepOptions {
  std::string name;
  std::string folder;
  VersionStep step = {};
  uint32_t version = 0;
};
absl::Status RunStep(const StepOptions& options);

struct TokenOptions {
  std::string file;
  bool existing = false;  // Only hash the token in `file`.
};
absl::Status RunToken(const TokenOptions& options);

struct AuditOptions {
  enum class Format : uint8_t { kTable, kCsv, kJson };
  // Each is the length of its name, which is the start of a time.
  enum class Period : uint8_t { kAll = 0, kMonth = 7, kDay = 10, kHour = 13 };

  std::vector<std::string> files = {kStandardStream};  // Oldest first.
  Format format = Format::kTable;
  Period period = Period::kAll;
  bool partial = false;
};
absl::Status RunAudit(const AuditOptions& options);

// Runs one of the subcommands below, on a client made from `options`.
absl::Status WithClient(const ConnectionOptions& options,
                        absl::FunctionRef<absl::Status(Client&)> run);

struct KeysOptions {
  enum class Format { kTable, kJson, kPem, kJwk };

  std::string name;  // Empty for all keys, which only a table or JSON can show.
  Format format = Format::kTable;
  uint32_t key_version = 0;  // For PEM and JWK.
  std::string folder;
};
absl::Status RunKeys(Client& client, const KeysOptions& options);
// The same for `folder`, with no server. Fails after the listing if a server would refuse a file.
absl::Status RunKeysInFolder(const KeysOptions& options);

struct SignOptions {
  std::string key;
  uint32_t key_version = 0;
  std::string input = kStandardStream;
  std::optional<std::string> digest;  // Raw bytes, in place of `input`.
  std::string output = kStandardStream;
  Padding padding = Padding::kPkcs1v15;
  Hash hash = Hash::kSha256;
  std::optional<uint32_t> salt_length;
};
absl::Status RunSign(Client& client, const SignOptions& options);

struct VerifyOptions : SignOptions {
  std::string signature;  // Its file.
};
absl::Status RunVerify(Client& client, const VerifyOptions& options);

struct EncryptionOptions {
  std::string key;
  uint32_t key_version = 0;
  std::string input = kStandardStream;
  std::string output = kStandardStream;
  Padding padding = Padding::kOaep;
  std::optional<Hash> hash;  // For OAEP, unset means SHA-256.
  std::optional<Hash> mgf1_hash;
  std::string label;
};
absl::Status RunEncrypt(Client& client, const EncryptionOptions& options);
absl::Status RunDecrypt(Client& client, const EncryptionOptions& options);

struct BlindSignOptions {
  std::string key;
  uint32_t key_version = 0;
  std::string input = kStandardStream;
  std::string output = kStandardStream;
};
absl::Status RunBlindSign(Client& client, const BlindSignOptions& options);

struct CertifyOptions {
  std::string key;
  uint32_t key_version = 0;
  std::string output = kStandardStream;
  std::optional<std::string> subject;  // Unset means the key's name, as the common name.
  std::string names;                   // Alternative ones, as OpenSSL writes them.
  bool is_authority = false;
  int days = 3650;  // Of a certificate.
};
absl::Status RunCsr(Client& client, const CertifyOptions& options);
absl::Status RunCert(Client& client, const CertifyOptions& options);

struct LoadOptions {
  std::vector<std::string> keys;     // Empty for every key that suits.
  std::optional<Purpose> operation;  // Unset means decrypt for OAEP, and otherwise sign.
  std::optional<Padding> padding;    // Unset means PKCS#1 v1.5 to sign and OAEP to decrypt.
  std::optional<Hash> hash;          // Unset means SHA-256.
  int batch = 256;
  std::optional<int> concurrency;  // Unset fits the server's queue.
  std::optional<double> rate;      // Items a second. Unset means a closed loop.
  int connections = 8;
  absl::Duration warmup = absl::Seconds(2);
  absl::Duration duration = absl::Seconds(10);
  bool json = false;
};
absl::Status RunLoad(Client& client, const LoadOptions& options);

}  // namespace stampede
