#pragma once

#include <variant>

#include "server/app/engines.h"
#include "server/app/serve.h"

namespace stampede {

struct Flags {
  bool check = false;
  EngineFlags engines;
  ServeOptions serve;
};

// The flags, or an exit code once it has printed the help, the version or what is wrong.
std::variant<Flags, int> ParseFlags(int argc, const char* const* argv);

}  // namespace stampede
