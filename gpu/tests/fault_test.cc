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

using Layout = rns::Layout<32>;
using Record = KeyRecord<Layout::Prime, 32, kHopperPlans[0].any_key.entries>;
constexpr size_t kBlockBytes = 256;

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

std::vector<Field> RecordFields() {
  Fields<Record> fields;
  const Record& record = *fields.whole;
  fields.Add("everything", record);
  fields.Add("modulus", record.modulus);
  fields.Add("fingerprint", record.fingerprint);
  for (const Record::Half& half : record.halves) {
    const std::string side = &half == record.halves ? "p: " : "q: ";
    fields.Add(side + "everything", half);
    fields.Add(side + "ring", half.prime);
    fields.Add(side + "limbs", half.prime.limbs);
    fields.Add(side + "factors", half.prime.factors);
    fields.Add(side + "negated inverse", half.prime.negated_inverse);
    fields.Add(side + "other prime", half.other_prime);
    for (int i = 0; i < kRingConstants; ++i) {
      fields.Add(absl::StrCat(side, "constant ", i), half.prime.constants[i]);
    }
    for (int i = kPublic; i <= kQuotient; ++i) {
      fields.Add(absl::StrCat(side, "schedule ", i), half.schedules[i * kMaxPublicSteps],
                 i == kQuotient ? Record::kQuotientSteps : kMaxPublicSteps);
    }
  }
  return fields.list;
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
    ASSERT_EQ(parts->arithmetic.sizes[0].record_bytes, sizeof(Record));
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

  Bytes Input(int seed) const { return TestInput(key_->public_key(), seed); }

  Tampering tampering_;
  absl::Status status_;
  std::shared_ptr<const PrivateKey> key_ = TestKey(1024, 1024);
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<ResidentKey> resident_;
};

TEST_P(FaultTest, ACorruptHalfFailsAloneAndNeverLeavesTheDevice) {
  tampering_.halves_bytes = 4 * kBlockBytes;
  tampering_.halves = [](std::span<uint8_t> halves) {
    halves[5] ^= 1;                                  // Item 0, modulo p.
    halves[2 * kBlockBytes + kBlockBytes / 2] ^= 1;  // Item 2, modulo q.
  };
  Bytes reply;
  tampering_.download = [&](std::span<uint8_t> bytes) { reply.assign(bytes.begin(), bytes.end()); };
  EXPECT_THAT(Run({Input(0), Input(1), Input(2), Input(3)}), ElementsAre(false, true, false, true));
  EXPECT_THAT(std::span(reply).first(kBlockBytes), Each(0));
  EXPECT_THAT(std::span(reply).subspan(2 * kBlockBytes, kBlockBytes), Each(0));
}

TEST_P(FaultTest, AResultThatIsRightButNotBelowTheModulusFails) {
  // Adding p to the first half adds n to the CRT's sum; twice that outlasts its one subtraction.
  key_ = TestKey(1023, 1024);
  Load(*key_);
  tampering_.halves_bytes = kBlockBytes;
  tampering_.halves = [this](std::span<uint8_t> halves) {
    const BigNum twice_p = ToBigNum(key_->ExposeSecretNumbers().p);
    BN_lshift1(twice_p.get(), twice_p.get());
    BN_bn2lebinpad(twice_p.get(), halves.data(), kBlockBytes / 2);
  };
  EXPECT_THAT(Run({Bytes(kBlockBytes)}), ElementsAre(false));  // The output would be n.
}

TEST_P(FaultTest, EachZeroedConstantOfAKeyFails) {
  Bytes one(kBlockBytes);
  one.back() = 1;
  for (const Field& field : RecordFields()) {
    SCOPED_TRACE(field.name);
    tampering_.upload = field.Zero(sizeof(Record));
    Load(*key_);
    tampering_ = {};
    // Zero and one may still come out right.
    EXPECT_FALSE(Run({Input(0), Bytes(kBlockBytes), one})[0]);
  }
}

// A flip in a schedule's padding, or in a residue's spare bits, may be harmless. Run sees to the
// rest.
TEST_P(FaultTest, AFlippedBitInEachConstantOfAKeyReleasesNothingWrong) {
  int failures = 0;
  for (const Field& field : RecordFields()) {
    SCOPED_TRACE(field.name);
    tampering_.upload = field.Flip(sizeof(Record), field.size / 2);
    Load(*key_);
    tampering_ = {};
    failures += std::ranges::count(Run({Input(0), Input(1)}), false);
  }
  EXPECT_GT(failures, 0);
}

// Then the CRT skips its subtraction, and the device finds s + n to be below its modulus.
TEST_P(FaultTest, AResidentModulusThatGrewFails) {
  key_ = TestKey(1023, 1024);
  const Field modulus = RecordFields()[1];
  tampering_.upload = modulus.Flip(sizeof(Record), modulus.size - 1, 0x80);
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
  fields.Add("a_to_b", tables.extensions.a_to_b);
  fields.Add("b_to_a", tables.extensions.b_to_a);
  fields.Add("fractions", tables.extensions.fractions);
  fields.Add("moduli", tables.moduli.at);
  fields.Add("negated moduli", tables.moduli.negated);
  fields.Add("from_bytes", tables.from_bytes);
  fields.Add("to_limbs", tables.to_limbs);
  if (GetParam().Open()->arithmetic.sizes[0].kernels.one_key_power.entry != nullptr) {
    fields.Add("byte_weights", tables.byte_weights);
    fields.Add("cofactors", tables.cofactors);
    fields.Add("wraps", tables.wraps);
  }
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
  EXPECT_EQ(slot, Bytes(sizeof(Record)));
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
