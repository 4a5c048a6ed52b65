#include "keystore/folder/unwrapper.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/key_memory.h"
#include "keystore/folder/filter.h"
#include "keystore/formats/key_file.h"

namespace stampede {
namespace {

constexpr std::chrono::seconds kTimeLimit(30), kUnconfirmedLifetime(2);
constexpr size_t kMaxOutputBytes = 4096;

}  // namespace

Unwrapper& Unwrapper::OfProcess() {
  static Unwrapper unwrapper;
  return unwrapper;
}

bool Unwrapper::Configure(std::string_view command) {
  const std::lock_guard lock(mutex_);
  words_.clear();
  char quote = 0;
  for (bool in_word = false; const char c : command) {
    if (quote == 0 && absl::ascii_isspace(c)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words_.emplace_back();
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words_.back() += c;
    }
  }
  return quote == 0 && !words_.empty();
}

absl::StatusOr<SecretBytes> Unwrapper::Unwrap(ByteView wrapped, const std::stop_token& stop) {
  const std::lock_guard lock(mutex_);
  if (words_.empty()) return absl::FailedPreconditionError("it needs --unwrap-command");
  Answer& answer = answers_[Sha256(wrapped)];
  if (Clock().Now() < answer.expiry) return answer.passphrase;

  absl::StatusOr<SecretBytes> output =
      RunFilter(words_, wrapped, kTimeLimit, kMaxOutputBytes, stop);
  if (output.ok() && absl::StripAsciiWhitespace(AsText(*output)).empty()) {
    output = absl::UnavailableError("printed nothing");
  }
  output =
      output.ok()
          ? ParsePassphraseFile(*output)
          : absl::UnavailableError(absl::StrCat("--unwrap-command ", output.status().message()));
  {
    const KeyMemoryScope locked;
    answer = {output, Clock().Now() + kUnconfirmedLifetime};
  }
  return output;
}

void Unwrapper::Confirm(ByteView passphrase) {
  const std::lock_guard lock(mutex_);
  for (auto& [wrapped, answer] : answers_) {
    if (answer.passphrase.ok() && std::ranges::equal(*answer.passphrase, passphrase))
      answer.expiry = Time::max();
  }
}

}  // namespace stampede
