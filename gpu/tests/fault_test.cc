// Whatever goes wrong between the host and the kernels, no wrong result is released.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/device/device_engine.h"
#include "engine/pipeline/key_record.h"
#include "gpu/arithmetic/rns/layout.h"
#include "gpu/kernels/rns_plans.h"
#include "gpu/tests/platforms.h"
#include "gpu/tests/tampering_device.h"
#include "rsa/test_keys.h"

namespace stampede::engine::gpu {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

using Layout = rns::Layout<1024>;
constexpr size_t kBlockBytes = 256;
constexpr KeySize kTwoPrimes = kKeySizes[0];
constexpr KeySize kThreePrimes = kKeySizes[static_cast<int>(SizeClass::kThreeOf683)];

struct Field {
  std::string name;
  size_t offset, size;

  Tampering::Edit Zero(size_t only_in_uploads_of) const {
    return [*this, only_in_uploads_of](std::span<uint8_t> bytes) {
      if (bytes.size() == only_in_uploads_of) std::ranges::fill(bytes.subspan(offset, size), 0);
    };
  }
  Tampering::Edit Flip(size_t only_in_uploads_of, size_t byte, uint8_t bits = 1) const {
    return [=, *this](std::span<uint8_t> bytes) {
      if (bytes.size() == only_in_uploads_of) bytes[offset + byte] ^= bits;
    };
  }
};

// Names the parts of a struct by pointing into one.
template <class Whole>
struct Fields {
  template <class Part>
  void Add(std::string name, const Part& part, size_t size = sizeof(Part)) {
    const auto offset =
        reinterpret_cast<const char*>(&part) - reinterpret_cast<const char*>(&*whole);
    list.push_back({std::move(name), static_cast<size_t>(offset), size});
  }

  std::unique_ptr<Whole> whole = std::make_unique<Whole>();
  std::vector<Field> list;
};

// The first is the whole record, and the second its modulus.
template <rns::Shape kShape>
std::vector<Field> RecordFields(KeySize size) {
  using Shaped = rns::Layout<kShape.bits>;
  using Record = KeyRecord<typename Shaped::Prime, Shaped::kLimbs, kShape.entries>;
  Fields<Record> fields;
  const Record& record = *fields.whole;
  fields.Add("everything", record, Record::Bytes(size.primes));
  fields.Add("modulus", record.modulus, kBlockBytes);
  fields.Add("fingerprint", record.fingerprint);
  for (int index = 0; index < size.primes; ++index) {
    const typename Record::Share& share = record.shares[index];
    const std::string side = absl::StrCat("prime ", index, ": ");
    fields.Add(side + "everything", share);
    fields.Add(side + "ring", share.prime);
    fields.Add(side + "limbs", share.prime.limbs);
    fields.Add(side + "factors", share.prime.factors);
    fields.Add(side + "negated inverse", share.prime.negated_inverse);
    fields.Add(side + "cofactor", share.cofactor, kBlockBytes / 2);
    for (int i = 0; i < kRingConstants; ++i) {
      fields.Add(absl::StrCat(side, "constant ", i), share.prime.constants[i]);
    }
    for (size_t i = 0; i < kBlockBytes / 4 / Shaped::kPartLimbs; ++i) {
      fields.Add(absl::StrCat(side, "weight ", i), share.prime.part_weights[i]);
    }
    for (int i = kPublic; i <= kQuotient; ++i) {
      fields.Add(absl::StrCat(side, "schedule ", i), share.schedules[i * kMaxPublicSteps],
                 i == kQuotient ? Record::SecretSteps(size.prime_bits) : kMaxPublicSteps);
    }
  }
  return fields.list;
}

template <const RnsPlans& kPlans>
std::vector<Field> RecordFields(int primes) {
  return primes == 2 ? RecordFields<kPlans[1].any_key>(kTwoPrimes)
                     : RecordFields<kPlans[0].any_key>(kThreePrimes);
}

class FaultTest : public testing::TestWithParam<Platform> {
 protected:
  void SetUp() override { Restart(); }
  void TearDown() override { tampering_ = {}; }  // Unloading the key uploads once more.

  void Restart() {
    resident_.reset();
    engine_.reset();
    absl::StatusOr<Platform::Parts> parts = GetParam().Open();
    if (absl::IsUnavailable(parts.status())) GTEST_SKIP() << parts.status().message();
    ASSERT_TRUE(parts.ok()) << parts.status();
    portable_ = parts->arithmetic.sizes[0].secret_steps !=
                QuotientSteps(1024, kHopperPlans[1].any_key.entries);
    ASSERT_EQ(parts->arithmetic.sizes[0].record_bytes, KeyFields()[0].size);
    // With one batch in flight, each batch finds its predecessor's buffers.
    engine_ = CreateDeviceEngine(Tamper(std::move(parts->device), tampering_),
                                 std::move(parts->arithmetic), {.batches_in_flight = 1})
                  .value();
    Load(*key_);
  }

  void Load(const PrivateKey& key) {
    resident_.reset();
    resident_ = engine_->Load(key).value();
  }

  // Returns which items were verified, having checked that those are right and the rest untouched.
  std::vector<bool> Run(const std::vector<Bytes>& inputs) {
    const Bytes untouched(kBlockBytes, 0xee);
    std::vector<Bytes> outputs(inputs.size(), untouched);
    std::vector<Operation> batch;
    batch.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      batch.push_back({resident_.get(), inputs[i].data(), outputs[i].data(), /*verified=*/true});
    }
    status_ = engine_->Run(batch);
    std::vector<bool> verified;
    for (size_t i = 0; i < inputs.size(); ++i) {
      verified.push_back(batch[i].verified);
      EXPECT_EQ(outputs[i], verified[i] ? ReferencePrivateOperation(*key_, inputs[i]) : untouched);
    }
    return verified;
  }

  std::vector<Field> KeyFields() const {
    return portable_ ? RecordFields<kPlansIn99KiB>(key_->primes())
                     : RecordFields<kHopperPlans>(key_->primes());
  }

  Bytes Input(int seed) const { return TestInput(key_->public_key(), seed); }

  Tampering tampering_;
  absl::Status status_;
  bool portable_ = false;  // As the fastest is, on most cards.
  std::shared_ptr<const PrivateKey> key_ = TestKey(1024, 1024);
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<ResidentKey> resident_;
};

TEST_P(FaultTest, ACorruptResultModuloAnyPrimeFailsAloneAndNeverLeavesTheDevice) {
  for (const KeySize size : {kTwoPrimes, kThreePrimes}) {
    key_ = TestKeyOfSize(size);
    Load(*key_);
    const size_t partial = size.primes == 2 ? 128 : 96, item = size.primes * partial;
    tampering_.partial_bytes = size.primes * item;
    tampering_.partials = [&](std::span<uint8_t> partials) {
      for (int i = 0; i < size.primes; ++i) partials[i * (item + partial) + 5] ^= 1;  // Of item i.
    };
    Bytes reply;
    tampering_.download = [&](std::span<uint8_t> bytes) {
      reply.assign(bytes.begin(), bytes.end());
    };
    std::vector<bool> expected(size.primes, false);
    expected.push_back(true);
    EXPECT_EQ(Run(std::vector(expected.size(), Input(0))), expected);
    EXPECT_THAT(std::span(reply).first(size.primes * kBlockBytes), Each(0));
    tampering_ = {};
  }
}

// Zero is right modulo every prime, so only the seal can tell.
TEST_P(FaultTest, ACheckThatMissesAPrimeFails) {
  key_ = TestKeyOfSize(kThreePrimes);
  Load(*key_);
  tampering_.arguments = [](BatchArguments& batch) { batch.primes = 2; };
  EXPECT_THAT(Run({Bytes(kBlockBytes)}), ElementsAre(false));
}

TEST_P(FaultTest, AResultThatIsRightButNotBelowTheModulusFails) {
  // Adding p to the first partial adds n to the CRT's sum; twice that outlasts its one subtraction.
  key_ = TestKey(1023, 1024);
  Load(*key_);
  tampering_.partial_bytes = kBlockBytes;
  tampering_.partials = [this](std::span<uint8_t> partials) {
    const BigNum twice_p = ToBigNum(PrimesOf(*key_)[0]);
    BN_lshift1(twice_p.get(), twice_p.get());
    BN_bn2lebinpad(twice_p.get(), partials.data(), kBlockBytes / 2);
  };
  EXPECT_THAT(Run({Bytes(kBlockBytes)}), ElementsAre(false));  // The output would be n.
}

TEST_P(FaultTest, EachZeroedConstantOfAKeyFails) {
  Bytes one(kBlockBytes);
  one.back() = 1;
  for (const KeySize size : {kTwoPrimes, kThreePrimes}) {
    key_ = TestKeyOfSize(size);
    for (const Field& field : KeyFields()) {
      SCOPED_TRACE(field.name);
      tampering_.upload = field.Zero(KeyFields()[0].size);
      Load(*key_);
      tampering_ = {};
      // Zero and one may still come out right.
      EXPECT_FALSE(Run({Input(0), Bytes(kBlockBytes), one})[0]);
    }
  }
}

// A flip in a schedule's padding, or in a residue's spare bits, may be harmless. Run sees to the
// rest.
TEST_P(FaultTest, AFlippedBitInEachConstantOfAKeyReleasesNothingWrong) {
  for (const KeySize size : {kTwoPrimes, kThreePrimes}) {
    key_ = TestKeyOfSize(size);
    int failures = 0;
    for (const Field& field : KeyFields()) {
      SCOPED_TRACE(field.name);
      tampering_.upload = field.Flip(KeyFields()[0].size, field.size / 2);
      Load(*key_);
      tampering_ = {};
      failures += std::ranges::count(Run({Input(0), Input(1)}), false);
    }
    EXPECT_GT(failures, 0);
  }
}

// Then the CRT skips its subtraction, and the device finds s + n to be below its modulus.
TEST_P(FaultTest, AResidentModulusThatGrewFails) {
  key_ = TestKey(1023, 1024);
  const Field modulus = KeyFields()[1];
  tampering_.upload = modulus.Flip(KeyFields()[0].size, modulus.size - 1, 0x80);
  Load(*key_);
  tampering_ = {};
  Bytes one(kBlockBytes);
  one.back() = 1;  // Its two terms sum to n + 1.
  EXPECT_THAT(Run({one}), ElementsAre(false));
}

TEST_P(FaultTest, EachZeroedPublicTableFails) {
  Fields<Layout::Tables> fields;
  const Layout::Tables& tables = *fields.whole;
  fields.Add("everything", tables);
  const auto add_extensions = [&](const auto& extensions) {
    fields.Add("a_to_b", extensions.a_to_b);
    fields.Add("b_to_a", extensions.b_to_a.matrix);
    fields.Add("fractions", extensions.b_to_a.fractions);
  };
  portable_ ? add_extensions(tables.for_lanes) : add_extensions(tables.for_wgmma);
  fields.Add("moduli", tables.moduli.at);
  fields.Add("negated moduli", tables.moduli.negated);
  fields.Add("from_bytes", tables.from_bytes);
  fields.Add("to_limbs", tables.to_limbs);
  fields.Add("byte_weights", tables.byte_weights);
  fields.Add("cofactors", tables.cofactors);
  fields.Add("wraps", tables.wraps);
  for (const Field& field : fields.list) {
    SCOPED_TRACE(field.name);
    tampering_.upload = field.Zero(sizeof tables);
    Restart();
    tampering_ = {};
    EXPECT_THAT(Run({Input(0)}), ElementsAre(false));
  }
}

TEST_P(FaultTest, EachStaleBufferFails) {
  for (bool Tampering::* skip : {&Tampering::skip_upload, &Tampering::skip_power,
                                 &Tampering::skip_finish, &Tampering::skip_download}) {
    tampering_ = {.skip_wipes = true};
    ASSERT_THAT(Run({Input(0), Input(1)}), Each(true));
    tampering_.*skip = true;
    // Even the item that repeats its predecessor's input.
    EXPECT_THAT(Run({Input(0), Input(2)}), Each(false));
  }
}

TEST_P(FaultTest, AnEarlierBatchsReplyFails) {
  Bytes earlier;
  tampering_.download = [&](std::span<uint8_t> reply) {
    if (earlier.empty()) earlier.assign(reply.begin(), reply.end());
    std::ranges::copy(earlier, reply.begin());
  };
  ASSERT_THAT(Run({Input(0)}), ElementsAre(true));
  EXPECT_THAT(Run({Input(0)}), ElementsAre(false));
}

TEST_P(FaultTest, NoOutputStaysOnTheDevice) {
  ASSERT_THAT(Run({Input(0)}), ElementsAre(true));
  Bytes left;
  tampering_.skip_finish = true;
  tampering_.download = [&](std::span<uint8_t> reply) { left.assign(reply.begin(), reply.end()); };
  Run({Input(0)});
  EXPECT_EQ(left, Bytes(kBlockBytes + sizeof(uint64_t)));
}

TEST_P(FaultTest, AnInputThatChangesOnItsWayFails) {
  const Bytes input = Input(0);
  tampering_.upload = [&](std::span<uint8_t> request) {
    const auto found = std::ranges::search(request, input);
    if (!found.empty()) found.back() ^= 1;
  };
  EXPECT_THAT(Run({input, Input(1)}), ElementsAre(false, true));
}

TEST_P(FaultTest, AnOutputThatChangesOnItsWayFails) {
  tampering_.download = [](std::span<uint8_t> reply) { reply[kBlockBytes + 100] ^= 0x80; };
  EXPECT_THAT(Run({Input(0), Input(1)}), ElementsAre(true, false));
}

TEST_P(FaultTest, ASlotThatStillHoldsItsLastKeyFails) {
  Load(*TestKey(1024, 1024, 65537, /*index=*/1));
  tampering_.skip_upload = true;  // Neither the wipe nor the new key arrives.
  Load(*key_);
  tampering_ = {};
  Bytes below_both_moduli = Input(0);
  below_both_moduli[0] = 0;
  EXPECT_THAT(Run({below_both_moduli}), ElementsAre(false));
}

TEST_P(FaultTest, AnUnloadedKeyIsWiped) {
  Bytes slot;
  tampering_.upload = [&](std::span<uint8_t> bytes) { slot.assign(bytes.begin(), bytes.end()); };
  resident_.reset();
  EXPECT_EQ(slot, Bytes(KeyFields()[0].size));
}

// Quick enough for compute-sanitizer's racecheck, and runs every kernel on several teams.
TEST_P(FaultTest, AShortenedExponentFailsInEveryKernel) {
  for (const bool one_key : {true, false}) {
    Platform::Parts parts = GetParam().Open().value();
    for (SizedArithmetic& size : parts.arithmetic.sizes) {
      size.secret_steps = 2;
      if (!one_key) size.kernels.one_key_power = {};
    }
    const auto engine =
        CreateDeviceEngine(std::move(parts.device), parts.arithmetic, {.batches_in_flight = 1})
            .value();
    for (const KeySize size : {kThreePrimes, kKeySizes[0], kKeySizes[1], kKeySizes[2]}) {
      const auto key = TestKeyOfSize(size);
      const auto resident = engine->Load(*key).value();
      Bytes block = TestInput(key->public_key(), 0);
      std::vector batch(std::min(engine->capacity(key->size_class()).batch_size, 40),
                        Operation{resident.get(), block.data(), block.data()});
      EXPECT_EQ(engine->Run(batch), absl::OkStatus());
      EXPECT_EQ(std::ranges::count(batch, true, &Operation::verified), 0);
    }
  }
}

TEST_P(FaultTest, ALostDeviceReleasesNothingAndStaysLost) {
  tampering_.wait = absl::InternalError("fell off the bus");
  EXPECT_THAT(Run({Input(0)}), ElementsAre(false));
  EXPECT_EQ(status_, tampering_.wait);
  tampering_ = {};
  EXPECT_THAT(Run({Input(0)}), ElementsAre(false));
  EXPECT_TRUE(absl::IsInternal(status_));
}

INSTANTIATE_TEST_SUITE_P(Rns, FaultTest, testing::ValuesIn(Platforms()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace stampede::engine::gpu
