// Binds the RNS ring to the pipeline's records, for the engine.
#pragma once

#include <array>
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

template <int kLimbs, int kEntries>
SizedArithmetic SizedRns(const KernelSet& kernels) {
  using Bases = rns::Bases<kLimbs>;
  using Prime = typename Bases::Layout::Prime;
  using Record = KeyRecord<Prime, kLimbs, kEntries>;
  const auto& tables = Bases::Get().tables();
  return {.block_bytes = 2 * kLimbs * sizeof(uint32_t),
          .kernels = kernels,
          .tables = {reinterpret_cast<const uint8_t*>(&tables), sizeof tables},
          .record_bytes = sizeof(Record),
          .make_record = [](const PrivateKey& key, uint64_t fingerprint) {
            return MakeRecord<Record>(key, fingerprint, [](ByteView p, ByteView q, Prime& prime) {
              Bases::Get().MakePrime(p, q, prime);
            });
          }};
}

// `kernels` are compiled from kPlans.
template <const std::array<RnsPlan, 3>& kPlans>
Arithmetic RnsArithmetic(std::string_view name, const std::array<KernelSet, 3>& kernels) {
  Arithmetic arithmetic = {.name = std::string(name)};
  Unrolled<kDeviceSizeClasses>([&](auto size) {
    constexpr rns::Shape kShape = kPlans[size].any_key;
    arithmetic.sizes[size] = SizedRns<kShape.limbs, kShape.entries>(kernels[size]);
  });
  return arithmetic;
}

}  // namespace stampede::engine::gpu
