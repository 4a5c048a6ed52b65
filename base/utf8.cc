#include "base/utf8.h"

#include <boost/locale/utf.hpp>
#include <iterator>
#include <string_view>

#include "absl/strings/strip.h"
#include "base/file.h"

namespace stampede {
namespace {

// Whether `text` is UTF-16 whose units have their high byte at the index `high`.
bool IsUtf16(ByteView text, int high) {
  const int low = 1 - high;
  if (text.size() < 4 || (text[2] == 0 && text[3] == 0)) return false;
  const bool has_mark = text[high] == 0xFE && text[low] == 0xFF;
  return has_mark || (text[high] == 0 && text[low] != 0 && text[2 + high] == 0);
}

SecretBytes FromUtf16(ByteView text, int high) {
  namespace utf = boost::locale::utf;
  SecretVector<char16_t> units;
  for (size_t i = 0; i + 1 < text.size(); i += 2) {
    units.push_back(text[i + high] << 8 | text[i + 1 - high]);
  }
  SecretBytes result;
  for (auto next = units.begin(); next != units.end();) {
    const utf::code_point point = utf::utf_traits<char16_t>::decode(next, units.end());
    utf::utf_traits<char>::encode(utf::is_valid_codepoint(point) ? point : U'\uFFFD',
                                  std::back_inserter(result));
  }
  return result;
}

}  // namespace

SecretBytes AsUtf8(ByteView contents) {
  SecretBytes converted;
  for (const int high : {0, 1}) {
    if (IsUtf16(contents, high)) converted = FromUtf16(contents, high);
  }
  const std::string_view text =
      absl::StripPrefix(AsText(converted.empty() ? contents : converted), kByteOrderMark);
  return {text.begin(), text.end()};
}

}  // namespace stampede
