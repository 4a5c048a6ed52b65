#include "server/auth/grants.h"

#include <algorithm>

#include "absl/base/no_destructor.h"

namespace stampede {

const std::shared_ptr<const Grants>& Grants::Everything() {
  static const absl::NoDestructor<std::shared_ptr<const Grants>> kEverything([] {
    auto keys = std::make_shared<Keys>();
    for (KeyPatterns& patterns : *keys) patterns.Add("*");
    return std::make_shared<const Grants>(Grants("", {keys}));
  }());
  return *kEverything;
}

bool Grants::Allows(Permission permission, std::string_view key_name) const {
  return std::ranges::any_of(parts_, [&](const auto& keys) {
    return (*keys)[static_cast<size_t>(permission)].Matches(key_name);
  });
}

}  // namespace stampede
