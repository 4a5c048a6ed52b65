#include "tests/engine_contract/engine_contract.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/openssl.h"
#include "rsa/key_generation.h"
#include "rsa/test_keys.h"

// A kernel emulated on the host takes up to a tenth of a second for one operation, so the cases
// here are few and chosen.

namespace stampede {

void EngineContract::SetUp() {
  absl::StatusOr<std::unique_ptr<Engine>> engine = GetParam()();
  if (absl::IsUnavailable(engine.status())) GTEST_SKIP() << engine.status().message();
  ASSERT_TRUE(engine.ok()) << engine.status();
  engine_ = *std::move(engine);
}

namespace {

using Key = std::shared_ptr<const PrivateKey>;

// The longest primes of the two-prime size classes that every engine takes.
constexpr std::array kPrimeBits = {1024, 1536, 2048};
// A class for each length of prime that has kernels of its own.
constexpr std::array kWidths = {kKeySizes[0], kKeySizes[1], kKeySizes[2],
                                kKeySizes[static_cast<int>(SizeClass::kThreeOf683)]};

// Fills outputs beforehand, and follows them to show a write past the end.
constexpr uint8_t kFiller = 0xee;
constexpr size_t kGuardSize = 16;

struct Item {
  Key key;
  Bytes input;
};

struct Outcome {
  bool verified = false;
  Bytes output;
};

// Runs items on an engine, and keeps their keys loaded.
class Runner {
 public:
  explicit Runner(Engine& engine) : engine_(engine) {}

  void Load(const Key& key) {
    if (!resident_.contains(key)) resident_[key] = engine_.Load(*key).value();
  }
  void Unload(const Key& key) { resident_.erase(key); }

  // Uses as few batches as the engine allows. The items share a size class. Thread-safe once their
  // keys are loaded.
  std::vector<Outcome> Run(const std::vector<Item>& items) {
    std::vector<Outcome> outcomes(items.size());
    std::vector<Operation> operations;
    for (size_t i = 0; i < items.size(); ++i) {
      const auto& [key, input] = items[i];
      CHECK(key->public_key().IsValidInput(input));
      CHECK(key->size_class() == items[0].key->size_class());
      Load(key);
      outcomes[i].output.assign(input.size() + kGuardSize, kFiller);
      operations.push_back({resident_.at(key).get(), input.data(), outcomes[i].output.data()});
    }

    const size_t batch_size = engine_.capacity(items[0].key->size_class()).batch_size;
    CHECK_GT(batch_size, size_t{0});
    for (std::span rest(operations); !rest.empty();) {
      const std::span batch = rest.first(std::min(batch_size, rest.size()));
      EXPECT_EQ(engine_.Run(batch), absl::OkStatus());
      rest = rest.subspan(batch.size());
    }

    for (size_t i = 0; i < items.size(); ++i) {
      Bytes& output = outcomes[i].output;
      EXPECT_EQ(Bytes(output.end() - kGuardSize, output.end()), Bytes(kGuardSize, kFiller));
      output.resize(items[i].input.size());
      outcomes[i].verified = operations[i].verified;
    }
    return outcomes;
  }

  void ExpectCorrect(const std::vector<Item>& items) {
    const std::vector<Outcome> outcomes = Run(items);
    for (size_t i = 0; i < items.size(); ++i) {
      const auto& [key, input] = items[i];
      SCOPED_TRACE(absl::StrCat("item ", i, ", ", key->public_key().bits(),
                                " bits, e = ", key->public_key().exponent()));
      EXPECT_TRUE(outcomes[i].verified);
      EXPECT_EQ(outcomes[i].output, ReferencePrivateOperation(*key, input));
    }
  }

 private:
  Engine& engine_;
  std::map<Key, std::unique_ptr<ResidentKey>> resident_;
};

// `count` items that take the keys in turn.
std::vector<Item> RandomItems(const std::vector<Key>& keys, int count, int first_seed = 0) {
  std::vector<Item> items;
  for (int i = 0; i < count; ++i) {
    const Key& key = keys[i % keys.size()];
    items.push_back({key, TestInput(key->public_key(), first_seed + i)});
  }
  return items;
}

// `number`, at the modulus's length.
Bytes Block(const Key& key, ByteView number) {
  Bytes block(key->public_key().size());
  std::ranges::copy(number, block.end() - std::ssize(number));
  return block;
}

Bytes NMinusOne(const Key& key) {
  Bytes block = Block(key, key->public_key().modulus());
  --block.back();
  return block;
}

// The longest run of one bits that is surely below n.
Bytes AllOnes(const Key& key) {
  Bytes block(key->public_key().size(), 0xff);
  block[0] >>= 8 * block.size() - key->public_key().bits() + 1;
  return block;
}

Bytes PrimeNextTo(int power_of_two, Direction direction) {
  const BigNum start = NewBigNum();
  CHECK(BN_set_bit(start.get(), power_of_two));
  return NextPrime(start.get(), direction);
}

TEST_P(EngineContract, DescribesItself) {
  const EngineInfo& info = engine().info();
  EXPECT_TRUE(info.kind == "cpu" || info.kind == "gpu") << info.kind;
  EXPECT_NE(info.device, "");
  EXPECT_NE(info.arithmetic, "");
  EXPECT_GT(info.concurrency, 0);
  for (const KeySize size : kKeySizes) {
    EXPECT_GT(engine().capacity(SizeClassOf(size)).batch_size, 0);
    EXPECT_GT(engine().capacity(SizeClassOf(size)).operations_per_second, 0);
  }
}

TEST_P(EngineContract, BatchOfOne) {
  for (const KeySize size : kWidths) {
    Runner(engine()).ExpectCorrect(RandomItems({TestKeyOfSize(size)}, 1));
  }
}

TEST_P(EngineContract, EveryClassOfMorePrimes) {
  for (const KeySize size : kKeySizes) {
    if (size.primes == 2) continue;
    const Key key = TestKeyOfSize(size);
    ASSERT_EQ(key->size_class(), SizeClassOf(size));
    Runner(engine()).ExpectCorrect({{key, TestInput(key->public_key(), 0)}, {key, NMinusOne(key)}});
  }
}

TEST_P(EngineContract, OpenSslsKeysOfMorePrimes) {
  static const std::array kKeys = {GenerateKey(2048, 3).value(), GenerateKey(4096, 4).value()};
  for (const Key& key : kKeys) Runner(engine()).ExpectCorrect(RandomItems({key}, 2));
}

// Equal ones, and the shortest and the longest that a 2,048-bit key may have.
TEST_P(EngineContract, ThreePrimesInEveryOrder) {
  for (const Key& original : {TestKey({683, 683, 682}), TestKey({581, 581, 886})}) {
    std::vector<Bytes> primes = PrimesOf(*original);
    std::ranges::sort(primes);
    std::vector<Key> keys;
    do {
      keys.push_back(KeyFromPrimes(primes));
    } while (std::ranges::next_permutation(primes).found);
    Runner(engine()).ExpectCorrect(RandomItems(keys, 6));
  }
}

TEST_P(EngineContract, AResultMayReplaceItsInput) {
  for (const Key& key : {TestKey(1024, 1024), TestKey(1280, 1280)}) {
    const auto resident = engine().Load(*key).value();
    const Bytes input = TestInput(key->public_key(), 0);
    Bytes block = input;
    Operation operation = {resident.get(), block.data(), block.data()};
    EXPECT_EQ(engine().Run({&operation, 1}), absl::OkStatus());
    EXPECT_EQ(block, ReferencePrivateOperation(*key, input));
  }
}

TEST_P(EngineContract, FullBatch) {
  // Past this many different items, a batch repeats them. A prime, so repeats change lanes.
  constexpr int kDifferent = 1021;
  constexpr int kMostItems = 1 << 17;
  for (const KeySize size : kWidths) {
    const Key key = TestKeyOfSize(size);
    const int count = std::min(engine().capacity(key->size_class()).batch_size, kMostItems);
    std::vector<Item> items = RandomItems({key}, std::min(count, kDifferent));
    for (int i = kDifferent; i < count; ++i) items.push_back(items[i % kDifferent]);

    const std::vector<Outcome> outcomes = Runner(engine()).Run(items);
    for (int i = 0; i < count; ++i) {
      const Bytes& output = outcomes[i].output;
      ASSERT_TRUE(outcomes[i].verified) << "item " << i << " at " << size.prime_bits;
      if (i < kDifferent) {
        ASSERT_TRUE(key->public_key().IsValidInput(output)) << i;
        ASSERT_EQ(ReferencePublicOperation(key->public_key(), output), items[i].input) << i;
      } else {
        ASSERT_EQ(output, outcomes[i % kDifferent].output) << i;
      }
    }
  }
}

TEST_P(EngineContract, EdgeInputs) {
  for (const KeySize size : kWidths) {
    const Key key = TestKeyOfSize(size);
    Runner(engine()).ExpectCorrect(
        {{key, Block(key, {})},
         {key, Block(key, Bytes{1})},
         {key, Block(key, Bytes{2})},
         {key, Block(key, PrimesOf(*key).back())},
         {key, Block(key, key->ExposeSecretCofactor(size.primes - 1).value)},
         {key, NMinusOne(key)},
         {key, AllOnes(key)},
         {key, Block(key, Bytes(size.prime_bits / 8, 0xff))}});
  }
}

TEST_P(EngineContract, OutputsWithLeadingZerosOrAllOnes) {
  for (const KeySize size : kWidths) {
    const Key key = TestKeyOfSize(size);
    Bytes leading_zero = TestInput(key->public_key(), 0);
    leading_zero[0] = 0;
    std::vector<Item> items;
    for (const Bytes& output : {leading_zero, Block(key, Bytes{2}), AllOnes(key)}) {
      items.push_back({key, ReferencePublicOperation(key->public_key(), output)});
    }
    Runner(engine()).ExpectCorrect(items);
  }
}

TEST_P(EngineContract, SizesBetweenTheClassesShareABatch) {
  Runner runner(engine());
  runner.ExpectCorrect(RandomItems({TestKey(1023, 1024), TestKey(1024, 1023)}, 4));
  runner.ExpectCorrect(
      RandomItems({TestKey(1025, 1024), TestKey(1280, 1280), TestKey(1535, 1536)}, 4));
  runner.ExpectCorrect(RandomItems({TestKey(1536, 1537), TestKey(1792, 1792)}, 3));
}

TEST_P(EngineContract, UnequalPrimesInEitherOrder) {
  for (const auto& [shorter, longer] : {std::pair(900, 1148), std::pair(900, 2048)}) {
    const Key one = TestKey(shorter, longer);
    const Key other = KeyFromPrimes({PrimesOf(*one)[1], PrimesOf(*one)[0]});
    std::vector<Item> items = RandomItems({one, other}, 2);
    items.push_back({one, NMinusOne(one)});
    items.push_back({other, NMinusOne(other)});
    Runner(engine()).ExpectCorrect(items);
  }
}

TEST_P(EngineContract, EqualLengthPrimesInEitherOrder) {
  const Key one = TestKey(1024, 1024);
  const Key other = KeyFromPrimes({PrimesOf(*one)[1], PrimesOf(*one)[0]});
  Runner(engine()).ExpectCorrect(RandomItems({one, other}, 8));
}

TEST_P(EngineContract, PublicExponentsAloneAndMixed) {
  Runner runner(engine());
  std::vector<Key> keys;
  for (const uint64_t e : {3ULL, 17ULL, 65537ULL, (1ULL << 32) + 1, (1ULL << 33) - 1}) {
    keys.push_back(TestKey(1024, 1024, e));
    runner.ExpectCorrect(RandomItems({keys.back()}, 2));
  }
  runner.ExpectCorrect(RandomItems(keys, 10));
}

TEST_P(EngineContract, PrimesNextToPowersOfTwo) {
  for (const int bits : kPrimeBits) {
    const Bytes ones = PrimeNextTo(bits, Direction::kDown);
    const Bytes zeros = PrimeNextTo(bits - 1, Direction::kUp);
    std::vector<Item> items;
    for (const Key& key : {KeyFromPrimes({ones, zeros}), KeyFromPrimes({zeros, ones})}) {
      items.push_back({key, TestInput(key->public_key(), 0)});
      items.push_back({key, NMinusOne(key)});
      items.push_back({key, AllOnes(key)});
    }
    Runner(engine()).ExpectCorrect(items);
  }
}

TEST_P(EngineContract, ThreePrimesNextToPowersOfTwo) {
  const Key key =
      KeyFromPrimes({PrimeNextTo(683, Direction::kDown), PrimeNextTo(682, Direction::kUp),
                     PrimeNextTo(682, Direction::kDown)});
  ASSERT_EQ(key->size_class(), SizeClass::kThreeOf683);
  Runner(engine()).ExpectCorrect(
      {{key, TestInput(key->public_key(), 0)}, {key, NMinusOne(key)}, {key, AllOnes(key)}});
}

TEST_P(EngineContract, KeysBeyond4096Bits) {
  if (engine().capacity(SizeClass::kLarger).batch_size == 0) {
    GTEST_SKIP() << "the engine does not take primes of more than 2,048 bits";
  }
  Runner(engine()).ExpectCorrect(
      RandomItems({TestKey(2049, 2048), TestKey(4096, 4096), TestKey({2050, 2047, 2047})}, 3));
}

TEST_P(EngineContract, MixedKeysInOneBatch) {
  std::vector<Key> keys(5);
  for (int index = 0; index < std::ssize(keys); ++index) {
    keys[index] = TestKey(1024, 1024, 65537, index);
  }
  Runner(engine()).ExpectCorrect(RandomItems(keys, 19));
}

// So many keys that a GPU cannot give each its own tile. Copies of a key count as different keys.
TEST_P(EngineContract, ManyKeysInOneBatch) {
  constexpr int kKeys = 67, kMostItems = 300;
  for (const KeySize size : kWidths) {
    const std::array originals = {TestKeyOfSize(size), TestKeyOfSize(size, 3)};
    const int count =
        std::min(engine().capacity(originals[0]->size_class()).batch_size, kMostItems);
    std::vector<Key> keys(std::min(kKeys, count));
    for (size_t i = 0; i < keys.size(); ++i) {
      const Key& original = originals[i % 2];
      keys[i] = PrivateKey::Create(original->public_key(), original->ExposeSecretNumbers()).value();
    }
    Runner(engine()).ExpectCorrect(RandomItems(keys, count));
  }
}

TEST_P(EngineContract, ConcurrentRuns) {
  const std::vector<Key> keys = {TestKey(1024, 1024), TestKey(1024, 1024, 65537, 1)};
  Runner runner(engine());
  for (const Key& key : keys) runner.Load(key);
  // One more than the engine runs at once, where that is few, so that a call has to wait.
  const int callers = std::min(engine().info().concurrency + 1, 8);
  std::vector<std::jthread> threads;
  threads.reserve(callers);
  for (int i = 0; i < callers; ++i) {
    threads.emplace_back([&, i] {
      runner.ExpectCorrect(RandomItems(keys, 2, 4 * i));
      // A key of the thread's own comes and goes while the others run.
      Runner(engine()).ExpectCorrect(RandomItems({keys[i % 2]}, 2, 4 * i + 2));
    });
  }
}

TEST_P(EngineContract, KeysUnloadAndReload) {
  const Key first = TestKey(1024, 1024), kept = TestKey(1024, 1024, 65537, 1),
            successor = TestKey(1024, 1023);
  Runner runner(engine());
  runner.ExpectCorrect(RandomItems({first, kept}, 2));
  runner.Unload(first);
  runner.ExpectCorrect(RandomItems({successor, kept}, 2));
  runner.ExpectCorrect(RandomItems({first, successor, kept}, 3));
}

TEST_P(EngineContract, AResidentKeyOutlivesItsSource) {
  const Key key = TestKey(1024, 1024);
  const auto resident = engine().Load(*KeyFromPrimes(PrimesOf(*key))).value();
  const Bytes input = TestInput(key->public_key(), 0);
  Bytes output(input.size());
  Operation operation = {resident.get(), input.data(), output.data()};
  EXPECT_EQ(engine().Run({&operation, 1}), absl::OkStatus());
  EXPECT_TRUE(operation.verified);
  EXPECT_EQ(output, ReferencePrivateOperation(*key, input));
}

// With one composite factor the result is right modulo the others alone: the very result that gives
// a key away.
TEST_P(EngineContract, AWrongResultFailsAloneAndIsNotReleased) {
  for (const KeySize size : {kWidths.front(), kWidths.back()}) {
    const Key good = TestKeyOfSize(size);
    std::vector<Key> keys = {good};
    for (int spoiled = 0; spoiled < size.primes; ++spoiled) {
      std::vector<Bytes> primes = PrimesOf(*good);
      const int bits = BN_num_bits(ToBigNum(primes[spoiled]).get());
      const BigNum composite = ToBigNum(PrimeNextTo(300, Direction::kDown));
      ASSERT_TRUE(BN_mul(composite.get(), composite.get(),
                         ToBigNum(PrimeNextTo(bits - 300, Direction::kDown)).get(),
                         NewBigNumContext().get()));
      primes[spoiled] = ToBytes(composite.get());
      keys.push_back(KeyFromPrimes(primes));
    }
    const std::vector<Item> items = RandomItems(keys, size.primes + 2);

    const std::vector<Outcome> outcomes = Runner(engine()).Run(items);
    for (size_t i = 0; i < items.size(); ++i) {
      const auto& [key, input] = items[i];
      EXPECT_EQ(outcomes[i].verified, key == good) << i;
      EXPECT_EQ(outcomes[i].output, key == good ? ReferencePrivateOperation(*good, input)
                                                : Bytes(input.size(), kFiller));
    }
  }
}

}  // namespace
}  // namespace stampede
