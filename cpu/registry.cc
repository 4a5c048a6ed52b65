#include "cpu/registry.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cpu/arithmetic/kernels.h"
#include "cpu/cpu_engine.h"
#include "cpu/vector_engine.h"

namespace stampede {
namespace {

struct Choice {
  engine::PositionalKernels kernels;
  double speed;
};

// The fastest comes first.
std::vector<Choice> VectorArithmetics(Processor processor) {
  std::vector<Choice> choices = {{Simd2Kernels(), 0.15}, {Scalar32Kernels(), 0.1}};
  if (processor.has_ifma) choices.insert(choices.begin(), {IfmaKernels(), 3});
  return choices;
}

}  // namespace

Processor Processor::This() { return {.has_ifma = __builtin_cpu_supports("avx512ifma") != 0}; }

std::vector<std::string> CpuArithmeticNames(Processor processor) {
  std::vector<std::string> names = {std::string(CpuEngine::kArithmetic)};
  for (const Choice& choice : VectorArithmetics(processor)) names.emplace_back(choice.kernels.name);
  return names;
}

absl::StatusOr<std::unique_ptr<Engine>> CreateCpuEngine(std::string_view arithmetic,
                                                        Processor processor) {
  for (const auto& [kernels, speed] : VectorArithmetics(processor)) {
    if (kernels.name == arithmetic) return NewVectorEngine(kernels, {.speed = speed});
    // A lone operation would fill only two of the eight lanes.
    if (arithmetic.empty() && speed > 1) {
      return NewVectorEngine(kernels, {.smallest_batch = 2, .speed = speed});
    }
  }
  if (arithmetic.empty() || arithmetic == CpuEngine::kArithmetic) {
    return std::make_unique<CpuEngine>();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("this processor cannot run the arithmetic \"", absl::CHexEscape(arithmetic),
                   "\"; it can run ", absl::StrJoin(CpuArithmeticNames(processor), ", ")));
}

}  // namespace stampede
