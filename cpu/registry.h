// The CPU's arithmetics, by name.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/engine.h"

namespace stampede {

struct Processor {
  static Processor This();

  bool has_ifma;
};

// The values of --arithmetic that a processor can run.
std::vector<std::string> CpuArithmeticNames(Processor processor = {.has_ifma = true});

// An empty name means the fastest: `ifma` for batches where the processor has it, and OpenSSL for
// the rest. FAILED_PRECONDITION, with those that it can run, for any other name.
absl::StatusOr<std::unique_ptr<Engine>> CreateCpuEngine(std::string_view arithmetic,
                                                        Processor processor = Processor::This());

}  // namespace stampede
