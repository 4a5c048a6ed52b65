#include "server/frontends/vault/replies.h"

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"

namespace stampede::vault {

void JsonWriter::Append(std::string_view text) {
  text_.resize(text_.size() + text.size());
  std::ranges::copy_backward(AsBytes(text), text_.end());
}

JsonWriter& JsonWriter::Raw(std::string_view name, std::string_view json) {
  if (!text_.empty() && text_.back() != '{' && text_.back() != '[') text_.push_back(',');
  if (!name.empty()) Append("\""), Append(name), Append("\":");
  Append(json);
  return *this;
}

JsonWriter& JsonWriter::Open(std::string_view name, char bracket) {
  return Raw(name, {&bracket, 1});
}

JsonWriter& JsonWriter::Close(char bracket) {
  text_.push_back(bracket);
  return *this;
}

JsonWriter& JsonWriter::Text(std::string_view name, std::string_view text) {
  if (text.empty()) return Raw(name, R"("")");
  return Raw(name, nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/false,
                                             nlohmann::json::error_handler_t::replace));
}

JsonWriter& JsonWriter::Number(std::string_view name, int64_t number) {
  return Raw(name, absl::AlphaNum(number).Piece());
}

JsonWriter& JsonWriter::Base64(std::string_view name, ByteView bytes, uint32_t key_version,
                               Alphabet alphabet) {
  namespace base64 = boost::beast::detail::base64;
  Raw(name, key_version == 0 ? "\"" : absl::StrCat("\"vault:v", key_version, ":"));
  const size_t start = text_.size();
  text_.resize(start + base64::encoded_size(bytes.size()));
  base64::encode(text_.data() + start, bytes.data(), bytes.size());
  if (alphabet == Alphabet::kJws) {
    while (text_.back() == '=') text_.pop_back();
    std::ranges::replace(std::span(text_).subspan(start), '+', '-');
    std::ranges::replace(std::span(text_).subspan(start), '/', '_');
  }
  return Close('"');
}

void OpenData(JsonWriter& json, std::string_view request_id) {
  json.Open("").Raw("request_id", absl::StrCat("\"", request_id, "\""));
  json.Text("lease_id", "").Flag("renewable", false).Number("lease_duration", 0).Open("data");
}

void CloseData(JsonWriter& json, std::string_view mount_type) {
  json.Close().Raw("wrap_info", "null").Raw("warnings", "null").Raw("auth", "null");
  json.Text("mount_type", mount_type).Close();
}

Reply ErrorReply(int status, std::string_view message) {
  JsonWriter json;
  json.Open("").Open("errors", '[');
  if (!message.empty()) json.Text("", message);
  return json.Close(']').Close().Take(status);
}

int StatusOf(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 400;
  }
}

Reply ErrorReply(const absl::Status& error) {
  const int status = StatusOf(error);
  // Clients look for these words.
  return ErrorReply(status,
                    absl::StrCat(status == 403 ? "permission denied: " : "", error.message()));
}

}  // namespace stampede::vault
