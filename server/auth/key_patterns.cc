#include "server/auth/key_patterns.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace stampede {
namespace {

// `pieces` has at least two. The earliest place for a middle piece leaves the most room for those
// after it, so no other place needs trying.
bool MatchesPieces(std::span<const std::string> pieces, std::string_view name) {
  if (!absl::ConsumePrefix(&name, pieces.front()) || !absl::ConsumeSuffix(&name, pieces.back())) {
    return false;
  }
  for (const std::string& piece : pieces.subspan(1, pieces.size() - 2)) {
    const size_t start = name.find(piece);
    if (start == std::string_view::npos) return false;
    name.remove_prefix(start + piece.size());
  }
  return true;
}

}  // namespace

void KeyPatterns::Add(std::string_view pattern) {
  if (absl::StrContains(pattern, '*')) {
    wildcards_.push_back(absl::StrSplit(pattern, '*'));
  } else {
    names_.emplace(pattern);
  }
}

bool KeyPatterns::Matches(std::string_view name) const {
  return names_.contains(name) || std::ranges::any_of(wildcards_, [&](const auto& pieces) {
           return MatchesPieces(pieces, name);
         });
}

}  // namespace stampede
