#include "base/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <istream>
#include <iterator>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/utf8.h"

namespace stampede {
namespace {

using enum YamlNode::Kind;

constexpr size_t kMaxQuotedSize = 40;
constexpr size_t kMaxDepth = 8;
constexpr int kMaxValues = 1'000'000;
// After a bracket that could start a field's name, the parser hoards tokens, at 250 bytes each,
// until the bracket closes.
constexpr std::streamsize kMaxLookahead = 128 << 10;

std::string Quote(std::string_view text) {
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kMaxQuotedSize)),
                      text.size() > kMaxQuotedSize ? "...\"" : "\"");
}

absl::Status FaultAt(int line, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", cause));
}

// In UTF-8, with LF for each lone CR, past which the parser would let a comment run.
std::string Normalized(std::string_view text) {
  return absl::StrReplaceAll(AsText(AsUtf8(AsBytes(text))), {{"\r\n", "\r\n"}, {"\r", "\n"}});
}

// Where the brace is, if the whole document is in braces, as JSON is.
std::optional<size_t> OpeningBrace(std::string_view text) {
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::string_view rest = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(line, "---"));
    if (rest.starts_with('{')) return rest.data() - text.data();
    if (!rest.empty() && !rest.starts_with('#')) break;
  }
  return std::nullopt;
}

// In UTF-8, or as the single byte of Windows-1252.
bool HasNoBreakSpace(std::string_view line) {
  for (size_t i = line.find('\xA0'); i != std::string_view::npos; i = line.find('\xA0', i + 1)) {
    if (i == 0 || line[i - 1] == '\xC2' || absl::ascii_isascii(line[i - 1])) return true;
  }
  return false;
}

// Feeds the parser, builds a tree from its events, and throws a Status at the first fault.
// YAML::Load would not do: it drops later documents and repeated fields in silence, and bounds
// nothing.
class TreeBuilder final : public YAML::EventHandler, public std::stringbuf {
 public:
  TreeBuilder(std::string_view text, bool lenient)
      : std::stringbuf(std::string(text), std::ios::in), lenient_(lenient) {}

  YamlNode TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    Reach(mark);
    if (std::exchange(started_, true) && !lenient_) Refuse("a second YAML document; keep only one");
  }
  void OnDocumentEnd() override {}

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value style) override {
    Open(mark, kMapping).in_braces = style == YAML::EmitterStyle::Flow;
  }
  void OnMapEnd() override { Close(); }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {
    Open(mark, kList);
  }
  void OnSequenceEnd() override { Close(); }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& text) override {
    if (!WantsName()) {
      Open(mark, kScalar).text = text;
      Close();
      return;
    }
    Reach(mark);
    if (!open_.back().names.insert(text).second && !lenient_) {
      Refuse(Quote(text) + " is given twice");
    }
    field_ = YamlNode{.line = line_, .name = text};
  }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (open_.empty()) return;  // An empty document.
    if (lenient_) return OnScalar(mark, "", anchor, "");
    // The parser's mark is that of whatever follows.
    if (!field_) Refuse(WantsName() ? "a field has no name" : "a list has an empty item");
    // It also takes the last item of an unclosed list for a field.
    const bool may_be_item = open_.size() > 1 && open_.back().node.children.empty();
    Refuse(Quote(field_->name) + " lacks a value" +
           (may_be_item ? ", or a ] is missing" : "; an empty list is []"));
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (lenient_) return OnScalar(mark, "", anchor, "");
    Reach(mark);
    Refuse("aliases are not supported; put a value that starts with * in quotation marks");
  }

 protected:
  std::streamsize xsgetn(char* buffer, std::streamsize size) override {
    if (lookahead_ > kMaxLookahead) {
      Refuse("brackets, comments or a value run on for over 128 KiB; use indented lists");
    }
    lookahead_ += size;
    return std::stringbuf::xsgetn(buffer, size);
  }

 private:
  struct OpenNode {
    YamlNode node;
    std::set<std::string> names;
  };

  [[noreturn]] void Refuse(std::string_view cause) const { throw FaultAt(line_, cause); }

  bool WantsName() const { return !open_.empty() && open_.back().node.kind == kMapping && !field_; }

  void Reach(const YAML::Mark& mark) {
    line_ = mark.line + 1;
    lookahead_ = 0;
  }

  YamlNode& Open(const YAML::Mark& mark, YamlNode::Kind kind) {
    Reach(mark);
    if (WantsName()) Refuse("a field's name must be plain text");
    if (open_.size() == kMaxDepth) Refuse(absl::StrCat("nested more than ", kMaxDepth, " deep"));
    if (++values_ > kMaxValues) Refuse(absl::StrCat("more than ", kMaxValues, " values"));
    YamlNode node = std::exchange(field_, std::nullopt).value_or(YamlNode{.line = line_});
    node.kind = kind;
    open_.push_back({.node = std::move(node)});
    return open_.back().node;
  }

  void Close() {
    YamlNode node = std::move(open_.back().node);
    open_.pop_back();
    if (open_.empty() && root_.children.empty()) {
      root_ = std::move(node);
    } else if (open_.empty()) {
      std::ranges::move(node.children, std::back_inserter(root_.children));
    } else {
      open_.back().node.children.push_back(std::move(node));
    }
  }

  const bool lenient_;
  YamlNode root_;
  std::vector<OpenNode> open_;
  std::optional<YamlNode> field_;  // Named, and waiting for its value.
  bool started_ = false;
  int line_ = 1;
  int values_ = 0;
  std::streamsize lookahead_ = 0;  // Bytes read since the last event.
};

absl::StatusOr<YamlNode> Parse(std::string_view text, bool lenient) {
  std::string utf8 = Normalized(text);
  // No field's name may follow a tab, so the parser then hoards nothing for that brace.
  if (const std::optional<size_t> brace = OpeningBrace(utf8)) utf8.insert(*brace, "\t");
  TreeBuilder builder(utf8, lenient);
  std::istream stream(&builder);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const absl::Status& fault) {
    return fault;
  } catch (const YAML::Exception& error) {
    return FaultAt(error.mark.line + 1,
                   "not valid YAML: " + absl::CHexEscape(error.msg.substr(0, 2 * kMaxQuotedSize)));
  }
  return builder.TakeRoot();
}

}  // namespace

absl::Status YamlNode::Fault(std::string_view cause) const { return FaultAt(line, cause); }

std::string YamlNode::Quoted() const { return Quote(text); }

absl::Status YamlNode::ExpectFields(std::span<const std::string_view> names) const {
  if (kind != kMapping) return Fault("expected `field: value`, with a space after the colon");
  for (const YamlNode& field : children) {
    if (absl::c_linear_search(names, field.name)) continue;
    return field.Fault(absl::StrCat(Quote(field.name), " is not a supported field; those are ",
                                    absl::StrJoin(names, ", ")));
  }
  return absl::OkStatus();
}

const YamlNode* YamlNode::Find(std::string_view field) const {
  const auto found = std::ranges::find(children, field, &YamlNode::name);
  return found == children.end() ? nullptr : &*found;
}

absl::Status YamlNode::ExpectScalar() const {
  if (kind == kScalar) return absl::OkStatus();
  return Fault(name.empty() ? "expected a plain value; check the brackets and the indentation"
                            : Quote(name) + " takes one value");
}

absl::StatusOr<std::span<const YamlNode>> YamlNode::Scalars() const {
  if (kind == kScalar) return std::span(this, 1);
  if (kind == kMapping) return Fault("expected a value or a list; check the indentation");
  for (const YamlNode& item : children) {
    if (absl::Status status = item.ExpectScalar(); !status.ok()) return status;
  }
  return std::span(children);
}

absl::StatusOr<YamlNode> ParseYaml(std::string_view text) { return Parse(text, /*lenient=*/false); }

absl::StatusOr<YamlNode> ParseYamlLeniently(std::string_view text) {
  return Parse(text, /*lenient=*/true);
}

absl::Status WithInvisibleCause(const absl::Status& fault, std::string_view text) {
  const std::string utf8 = Normalized(text);
  const bool indents_count = !OpeningBrace(utf8);
  int number = 0;
  for (std::string_view line : absl::StrSplit(utf8, '\n')) {
    ++number;
    line = absl::StripTrailingAsciiWhitespace(line.substr(0, line.find('#')));
    const std::string_view indent = line.substr(0, line.find_first_not_of(" \t-"));
    const bool has_tab = indents_count && absl::StrContains(indent, '\t');
    if (!has_tab && !HasNoBreakSpace(line)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(fault.message(), "; line ", number, " has ",
                     has_tab ? "a tab in its indent" : "a no-break space (U+00A0)",
                     ", where YAML needs plain spaces"));
  }
  return fault;
}

}  // namespace stampede
