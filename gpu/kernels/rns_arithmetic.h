// Binds the RNS ring to the pipeline's records, for the engine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/device/arithmetic.h"
#include "engine/pipeline/kernel.h"
#include "engine/pipeline/key_record.h"
#include "engine/pipeline/make_record.h"
#include "gpu/arithmetic/rns/bases.h"
#include "gpu/kernels/rns_plans.h"

namespace stampede::engine::gpu {

template <int kBits, int kEntries>
SizedArithmetic SizedRns(const KernelSet& kernels, KeySize size) {
  using Bases = rns::Bases<kBits>;
  using Layout = typename Bases::Layout;
  const auto& tables = Bases::Get().tables();
  const int parts = (size.modulus_bits - 1) / (32 * Layout::kPartLimbs) + 1;
  return SizedArithmetic::Of<KeyRecord<typename Layout::Prime, Layout::kLimbs, kEntries>>(
      size, parts * Layout::kPartLimbs, kernels,
      {reinterpret_cast<const uint8_t*>(&tables), sizeof tables},
      [](ByteView p, ByteView cofactor_inverse, typename Layout::Prime& prime) {
        Bases::Get().MakePrime(p, cofactor_inverse, prime);
      });
}

// `kernels` are compiled from kPlans.
template <const RnsPlans& kPlans>
Arithmetic RnsArithmetic(std::string_view name, const RnsKernels& kernels) {
  Arithmetic arithmetic = {.name = std::string(name)};
  Unrolled<kRnsWidths>([&](auto width) {
    static constexpr rns::Shape kShape = kPlans[width].any_key;
    arithmetic.Cover(kShape.bits, [&](KeySize size) {
      return SizedRns<kShape.bits, kShape.entries>(kernels[width], size);
    });
  });
  return arithmetic;
}

}  // namespace stampede::engine::gpu
