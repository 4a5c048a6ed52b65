#include "gpu/kernels/registry.h"

#include <span>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/positional/positional_arithmetic.h"
#include "gpu/kernels/cuda_kernels.h"
#include "gpu/kernels/rns_arithmetic.h"
#include "gpu/kernels/rns_plans.h"

namespace stampede::engine::gpu {
namespace {

constexpr std::string_view kRns = "rns", kPortableRns = "rns-portable";
// The plans of cards with less shared memory, on any card.
constexpr std::string_view kRnsIn163KiB = "rns-portable-163", kRnsIn99KiB = "rns-portable-99";
constexpr int kRnsNames = 4;
constexpr int kOldestCard = 75, kOldestForRns = 80;

std::vector<PositionalKernels> AllPositional() {
  std::vector<PositionalKernels> all = CudaOptionalKernels();
  all.insert(all.begin(), CudaDefaultKernels());
  return all;
}

// The largest plan that both the name and the card allow.
Arithmetic PortableRns(std::string_view name, size_t shared_kib) {
  if (name == kRnsIn99KiB || shared_kib < 163) {
    return RnsArithmetic<kPlansIn99KiB>(name, PortableRnsKernelsIn99KiB());
  }
  if (name == kRnsIn163KiB || shared_kib < 227) {
    return RnsArithmetic<kPlansIn163KiB>(name, PortableRnsKernelsIn163KiB());
  }
  return RnsArithmetic<kPlansIn227KiB>(name, PortableRnsKernelsIn227KiB());
}

}  // namespace

std::span<const std::string_view> ArithmeticNames() {
  static const absl::NoDestructor<std::vector<std::string_view>> kNames([] {
    std::vector names = {kRns, kPortableRns, kRnsIn163KiB, kRnsIn99KiB};
    for (const PositionalKernels& kernels : AllPositional()) names.push_back(kernels.name);
    return names;
  }());
  return *kNames;
}

absl::StatusOr<Arithmetic> ChooseArithmetic(std::string_view name, Card card) {
  const int compute_capability = card.compute_capability;
  const auto too_old = [&](std::string_view what, int oldest) {
    return absl::StrCat(what, " sm_", oldest, " or later, and this GPU is sm_", compute_capability);
  };
  if (compute_capability < kOldestCard) {
    return absl::FailedPreconditionError(too_old("the kernels need", kOldestCard));
  }
  const auto usable = ArithmeticNames().subspan(compute_capability < kOldestForRns ? kRnsNames : 0);
  if (name.empty()) name = usable.front();

  for (const PositionalKernels& kernels : AllPositional()) {
    if (kernels.name == name) return PositionalArithmetic(kernels);
  }
  const std::string choices = absl::StrCat("; it can run ", absl::StrJoin(usable, ", "));
  if (!absl::c_linear_search(ArithmeticNames(), name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the GPU has no arithmetic \"", absl::CHexEscape(name), "\"", choices));
  }
  if (compute_capability < kOldestForRns) {
    return absl::FailedPreconditionError(too_old(absl::StrCat(name, " needs"), kOldestForRns) +
                                         choices);
  }
  // wgmma exists on sm_90 alone, not on later cards.
  if (compute_capability == 90 && name == kRns) {
    return RnsArithmetic<kHopperPlans>(kRns, HopperRnsKernels());
  }
  return PortableRns(name == kRns ? kPortableRns : name, card.shared_bytes / 1024);
}

}  // namespace stampede::engine::gpu
