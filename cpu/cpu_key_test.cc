#include "cpu/cpu_key.h"

#include <gtest/gtest.h>

#include "rsa/test_keys.h"

namespace stampede {
namespace {

// The modulus has 2,049 bits, so a block has room for numbers above it.
class CpuKeyTest : public testing::Test {
 protected:
  Bytes Block(const BIGNUM* number) const {
    Bytes block(cpu_key_.size());
    EXPECT_GT(BN_bn2binpad(number, block.data(), std::ssize(block)), 0);
    return block;
  }

  const std::shared_ptr<const PrivateKey> key_ = TestKey(1025, 1024);
  const CpuKey cpu_key_{*key_};
  const Bytes input_ = TestInput(key_->public_key(), 0);
  const Bytes expected_ = ReferencePrivateOperation(*key_, input_);
  Bytes output_ = Bytes(cpu_key_.size(), 0xee);
};

TEST_F(CpuKeyTest, ResultDoesNotDependOnR) {
  for (const Bytes& r : {Block(BN_value_one()), Bytes(cpu_key_.size(), 0xff), input_}) {
    EXPECT_TRUE(cpu_key_.Apply(input_, r, output_));
    EXPECT_EQ(output_, expected_);
  }
}

// Such an r zeroes one half and leaves the other right, as a fault would. It also shows that both
// halves use r.
TEST_F(CpuKeyTest, AResultThatIsWrongInOneHalfIsNotWritten) {
  for (const Bytes& prime : PrimesOf(*key_)) {
    EXPECT_FALSE(cpu_key_.Apply(input_, Block(ToBigNum(prime).get()), output_));
    EXPECT_EQ(output_, Bytes(cpu_key_.size(), 0xee));
  }
}

TEST_F(CpuKeyTest, CheckSeesEveryByte) {
  EXPECT_TRUE(cpu_key_.Check(input_, expected_));
  for (size_t i = 0; i < cpu_key_.size(); ++i) {
    Bytes input = input_, output = expected_;
    input[i] ^= 1;
    output[i] ^= 1;
    EXPECT_FALSE(cpu_key_.Check(input, expected_)) << i;
    EXPECT_FALSE(cpu_key_.Check(input_, output)) << i;
  }
}

TEST_F(CpuKeyTest, CheckRefusesAResultThatIsNotReduced) {
  const BigNum sum = ToBigNum(expected_);
  ASSERT_TRUE(BN_add(sum.get(), sum.get(), ToBigNum(key_->public_key().modulus()).get()));
  EXPECT_FALSE(cpu_key_.Check(input_, Block(sum.get())));
  EXPECT_FALSE(cpu_key_.Check(Bytes(cpu_key_.size()), key_->public_key().modulus()));
}

}  // namespace
}  // namespace stampede
