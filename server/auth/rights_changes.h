#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/auth/rules.h"

namespace stampede {

struct RightsChange {
  bool operator==(const RightsChange&) const = default;

  std::string identity;
  bool gained = false;
  std::string rights;  // For people, such as "sign on jwt; get on *". At most 1,024 bytes.
};

// What each identity lost, and then what each gained. A right whose token or terms change does
// both.
std::vector<RightsChange> CompareRules(std::span<const Rule> before, std::span<const Rule> after);

}  // namespace stampede
