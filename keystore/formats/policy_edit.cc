#include "keystore/formats/policy_edit.h"

#include <algorithm>
#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/yaml.h"
#include "keystore/formats/policy_file.h"

namespace stampede {
namespace {

// A file in UTF-8 or, as Windows may have saved it, in UTF-16.
class EncodedText {
 public:
  explicit EncodedText(std::string_view file) : file_(file) {
    const bool big_endian = file.starts_with("\xFE\xFF");
    if (big_endian || file.starts_with("\xFF\xFE")) {
      start_ = width_ = 2;
      low_byte_ = big_endian ? 1 : 0;
    } else if (file.starts_with(kByteOrderMark)) {
      start_ = kByteOrderMark.size();
    }
  }

  // A character for each code unit after the byte-order mark. Those that are ASCII are exact.
  std::string Outline() const {
    std::string outline;
    for (size_t i = start_; i + width_ <= file_.size(); i += width_) {
      const bool wide = width_ == 2 && file_[i + 1 - low_byte_] != '\0';
      outline += wide ? '?' : file_[i + low_byte_];
    }
    return outline;
  }

  // The file with `ascii` at the outline's `position`, in place of so many characters.
  std::string With(size_t position, std::string_view ascii, size_t replaced = 0) const {
    std::string encoded(ascii.size() * width_, '\0');
    for (size_t i = 0; i < ascii.size(); ++i) encoded[i * width_ + low_byte_] = ascii[i];
    return std::string(file_).replace(start_ + position * width_, replaced * width_, encoded);
  }

 private:
  std::string_view file_;
  size_t start_ = 0, width_ = 1, low_byte_ = 0;
};

// What follows the start of `line`, which counts from 1.
std::string_view FromLine(std::string_view text, int line) {
  while (--line > 0) text.remove_prefix(text.find('\n') + 1);
  return text;
}

// Edits the text, since yaml-cpp would drop the comments. `root` is its mapping, which has a field.
std::string Insert(const EncodedText& file, const YamlNode& root, std::string_view name,
                   std::string_view value) {
  const std::string outline = file.Outline();
  const std::string_view rest = FromLine(outline, (root.in_braces ? root : root.children[0]).line);
  // The position after the first character of `mark`, or else the file's end.
  const auto after = [&](std::string_view mark) {
    const size_t found = outline.find(mark, outline.size() - rest.size());
    return found == std::string::npos ? outline.size() : found + 1;
  };
  // Quoted, so that JSON stays JSON.
  if (root.in_braces) return file.With(after("{"), absl::StrCat("\"", name, "\": ", value, ", "));

  const std::string_view indent = rest.substr(0, rest.find_first_not_of(' '));
  const std::string line = absl::StrCat(indent, name, ": ", value);
  const std::string newline = absl::StrContains(outline, "\r\n") ? "\r\n" : "\n";
  const size_t end = after("\n...");  // A document may end with this marker.
  const bool at_line_start = outline.substr(0, end).ends_with('\n');
  return file.With(end, at_line_start ? line + newline : newline + line);
}

// The length of a value of versions that follows its colon: a number, a list in brackets, or one in
// lines.
size_t ValueSize(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  size_t end = 0;
  for (size_t next = 0; (next = text.find_first_not_of(kSpace, next)) != std::string_view::npos;) {
    if (text[next] == '#') {
      next = text.find('\n', next);
    } else if (end == 0 && text[next] == '[') {
      return text.find(']', next) + 1;
    } else if (text.substr(next).starts_with("- ")) {
      next = end = std::min(
          text.size(), text.find_first_of(" \t\r\n", text.find_first_not_of(kSpace, next + 1)));
    } else {
      return end > 0 ? end : std::min(text.size(), text.find_first_of(" \t\r\n,}", next));
    }
  }
  return end;
}

std::string WithField(const std::string& contents, std::string_view name, std::string_view value) {
  const absl::StatusOr<YamlNode> root = ParseYaml(contents);
  if (!root.ok()) return contents;
  const EncodedText file(contents);
  const YamlNode* field = root->Find(name);
  if (field == nullptr) return Insert(file, *root, name, value);
  const std::string outline = file.Outline();
  const size_t line = outline.size() - FromLine(outline, field->line).size();
  const size_t start = outline.find(':', outline.find(name, line)) + 1;
  const std::string_view old =
      std::string_view(outline).substr(start, ValueSize(std::string_view(outline).substr(start)));
  // Comments within the old value follow the new one. From the last, so that positions hold.
  const std::string line_break = absl::StrContains(outline, "\r\n") ? "\r\n  " : "\n  ";
  std::string edited = contents;
  size_t end = old.size();
  while (old.substr(0, end).rfind('#') != std::string_view::npos) {
    const size_t comment = old.find('#', old.rfind('\n', old.rfind('#', end - 1)) + 1);
    const size_t after = std::min(end, old.find_first_of("\r\n", comment));
    edited =
        EncodedText(edited).With(start + after, end == old.size() ? "" : line_break, end - after);
    end = comment;
  }
  return EncodedText(edited).With(
      start, absl::StrCat(" ", value, end == old.size() ? "" : line_break), end);
}

}  // namespace

absl::StatusOr<std::string> WithPrimary(std::string_view contents, uint32_t primary) {
  absl::StatusOr<Policy> wanted = ParsePolicyFile(contents);
  if (!wanted.ok()) return wanted.status();
  wanted->primary = primary;
  return WithVersions(contents, *wanted);
}

absl::StatusOr<std::string> WithVersions(std::string_view contents, const Policy& wanted) {
  const absl::StatusOr<Policy> before = ParsePolicyFile(contents);
  if (!before.ok()) return before.status();
  std::string edited(contents), lines;
  const auto set = [&](std::string_view name, const std::string& value) {
    edited = WithField(edited, name, value);
    absl::StrAppend(&lines, lines.empty() ? "`" : " and `", name, ": ", value, "`");
  };
  const auto list = [](const auto& all) {
    return absl::StrCat("[", absl::StrJoin(all, ", "), "]");
  };
  if (wanted.primary != before->primary) set("primary", absl::StrCat(wanted.primary.value_or(0)));
  if (wanted.disabled != before->disabled) set("disabled", list(wanted.disabled));
  if (wanted.retired != before->retired) set("retired", list(wanted.retired));
  if (ParsePolicyFile(edited) == absl::StatusOr<Policy>(wanted)) return edited;
  return absl::InvalidArgumentError(
      absl::StrCat("cannot set ", lines, " in it without changing another field; do that by hand"));
}

}  // namespace stampede
