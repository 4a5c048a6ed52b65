#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// YAML as people save it: UTF-8 or UTF-16, with or without a byte-order mark and CRLF. Every error
// is INVALID_ARGUMENT, as "line N: CAUSE". Read the file with ReadSmallFile, which caps its size.

namespace stampede {

struct YamlNode {
  enum class Kind : uint8_t { kScalar, kList, kMapping };

  absl::Status Fault(std::string_view cause) const;
  // `text` in quotation marks, escaped and cut short.
  std::string Quoted() const;

  // Refuses all but a mapping whose fields are among `names`.
  absl::Status ExpectFields(std::span<const std::string_view> names) const;
  // A mapping's field, or null.
  const YamlNode* Find(std::string_view field) const;
  // Refuses all but a scalar.
  absl::Status ExpectScalar() const;
  // A list's items, which must be scalars, or this one scalar.
  absl::StatusOr<std::span<const YamlNode>> Scalars() const;

  Kind kind = Kind::kMapping;
  int line = 1;                    // Of a field's name, or else of the value.
  bool in_braces = false;          // Of a mapping: written as {a: b}, not in lines.
  std::string name;                // If this is a field of a mapping.
  std::string text;                // Of a scalar.
  std::vector<YamlNode> children;  // A list's items or a mapping's fields, as written.
};

// One document. An empty one is a mapping with no fields. Refuses a repeated field, a missing
// value, an alias, and nesting or a number of values past what any configuration needs.
absl::StatusOr<YamlNode> ParseYaml(std::string_view text);

// Whatever can be read from any well-formed text within the bounds: repeated fields and those of
// later documents are all kept, and a missing value or an alias is an empty scalar.
absl::StatusOr<YamlNode> ParseYamlLeniently(std::string_view text);

// `fault`, found in `text` by ParseYaml or by a reader of its tree, with any cause added that an
// editor does not show: a tab in an indent, or a no-break space.
absl::Status WithInvisibleCause(const absl::Status& fault, std::string_view text);

}  // namespace stampede
