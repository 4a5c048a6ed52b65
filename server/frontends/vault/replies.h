#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "base/secret_bytes.h"
#include "server/frontends/vault/exchange.h"

namespace stampede::vault {

enum class Alphabet : uint8_t { kStandard, kJws };

// Writes JSON, in memory that is wiped. A name is plain ASCII, and empty for a list's item.
class JsonWriter {
 public:
  // `bracket` is { or [.
  JsonWriter& Open(std::string_view name, char bracket = '{');
  JsonWriter& Close(char bracket = '}');
  // Escaped, so not for secrets.
  JsonWriter& Text(std::string_view name, std::string_view text);
  JsonWriter& Number(std::string_view name, int64_t number);
  JsonWriter& Flag(std::string_view name, bool flag) { return Raw(name, flag ? "true" : "false"); }
  JsonWriter& Raw(std::string_view name, std::string_view json);
  // With a `key_version`, as vault:vN:BASE64.
  JsonWriter& Base64(std::string_view name, ByteView bytes, uint32_t key_version = 0,
                     Alphabet alphabet = Alphabet::kStandard);

  void Reserve(size_t size) { text_.reserve(size); }
  size_t size() const { return text_.size(); }
  Reply Take(int status = 200) { return {status, std::move(text_)}; }

 private:
  void Append(std::string_view text);

  SecretBytes text_;
};

// Between these two go the members of an answer's `data`.
void OpenData(JsonWriter& json, std::string_view request_id);
void CloseData(JsonWriter& json, std::string_view mount_type = "transit");

// With no `message`, the list of errors is empty.
Reply ErrorReply(int status, std::string_view message);
// For an error of the core's.
int StatusOf(const absl::Status& error);
Reply ErrorReply(const absl::Status& error);

}  // namespace stampede::vault
