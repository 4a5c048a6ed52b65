#include "keystore/formats/openssh.h"

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "keystore/formats/spelling.h"

namespace stampede {
namespace {

constexpr std::string_view kMagic("openssh-key-v1\0", 15);

// Reads RFC 4251's types. Past the end, all are empty and `cut_short` is set.
struct Fields {
  std::string_view Take(size_t size) {
    cut_short |= size > rest.size();
    if (cut_short) return {};
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }
  uint32_t Uint32() {
    uint32_t value = 0;
    for (const uint8_t byte : AsBytes(Take(4))) value = value << 8 | byte;
    return value;
  }
  std::string_view String() { return Take(Uint32()); }

  std::string_view rest;
  bool cut_short = false;
};

absl::Status Damaged() {
  return absl::InvalidArgumentError("an OpenSSH key that is damaged or truncated; copy it again");
}

}  // namespace

absl::StatusOr<ListedNumbers> ParseOpenSshKey(std::string_view text) {
  text.remove_prefix(text.find(kOpenSshBegin) + kOpenSshBegin.size());
  const SecretBytes bytes =
      FromBase64(text.substr(0, text.find("-----END "))).value_or(SecretBytes());
  Fields file = {AsText(bytes)};
  if (file.Take(kMagic.size()) != kMagic) return Damaged();
  const std::string_view cipher = file.String();
  file.String();  // The name of the passphrase's KDF.
  file.String();  // Its options.
  const uint32_t count = file.Uint32();
  Fields public_key = {file.String()}, secret = {file.String()};
  if (file.cut_short) return Damaged();
  if (count != 1 || absl::StrContains(text, kOpenSshBegin)) {
    return absl::InvalidArgumentError("it holds several private keys; give each a file of its own");
  }
  if (public_key.String() != "ssh-rsa") {
    return absl::InvalidArgumentError("an OpenSSH key, but not an RSA key; use an RSA key");
  }
  // Its KDF is bcrypt, which OpenSSL lacks.
  if (cipher != "none") {
    return absl::InvalidArgumentError(
        "an OpenSSH key with a passphrase; convert a copy, which may keep the passphrase, and "
        "import that: ssh-keygen -p -m PKCS8 -f COPY");
  }

  secret.Take(8);   // Two numbers that check a passphrase.
  secret.String();  // The type again.
  ListedNumbers key;
  for (SecretBytes* number : {&key.n, &key.e, &key.d, &key.q_inverse, &key.p, &key.q}) {
    const std::string_view digits = secret.String();
    number->assign(digits.begin(), digits.end());
  }
  if (secret.cut_short) return Damaged();
  return key;
}

}  // namespace stampede
