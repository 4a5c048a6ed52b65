#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace stampede {

// Someone else's text, cut short, escaped to printable ASCII and in quotes.
inline std::string Quoted(std::string_view text) {
  constexpr size_t kMaxSize = 128;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kMaxSize)),
                      text.size() > kMaxSize ? "...\"" : "\"");
}

}  // namespace stampede
