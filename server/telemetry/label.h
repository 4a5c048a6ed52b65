#pragma once

#include <boost/locale/encoding_utf.hpp>
#include <string>
#include <string_view>

namespace stampede {

// `text` less what is not UTF-8, for which Prometheus and collectors refuse all that comes with it.
inline std::string AsLabel(std::string_view text) {
  return boost::locale::conv::utf_to_utf<char>(text.data(), text.data() + text.size());
}

}  // namespace stampede
