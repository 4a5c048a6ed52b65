#include "tests/engine_contract/chain_contract.h"

#include <gtest/gtest.h>
#include <openssl/bn.h>

#include <random>
#include <vector>

#include "base/openssl.h"
#include "engine/positional/chain_run.h"

namespace stampede::engine {
namespace {

// Long runs of ones and of zeros.
Bytes Patterned(int bits, std::minstd_rand& random) {
  Bytes number(bits / 8);
  for (int bit = 0, run = 0, ones = 0; bit < bits; ++bit, --run) {
    if (run == 0) run = 1 + random() % (bits / 2), ones = random() % 4 != 0;
    number[bit / 8] |= ones << (7 - bit % 8);
  }
  return number;
}

std::vector<Bytes> Moduli(int bits, std::minstd_rand& random) {
  std::vector<Bytes> moduli = {Bytes(bits / 8, 0xff), Bytes(bits / 8), Bytes(bits / 16, 0xff)};
  for (int i = 0; i < 12; ++i) moduli.push_back(Patterned(bits, random));
  for (Bytes& modulus : moduli) modulus.front() |= 0x80, modulus.back() |= 1;
  return moduli;
}

std::vector<Bytes> NumbersBelow(const Bytes& modulus, std::minstd_rand& random) {
  std::vector<Bytes> numbers = {{}, {1}, modulus};
  --numbers.back().back();
  while (numbers.size() < 32) {
    Bytes number = Patterned(8 * static_cast<int>(modulus.size()), random);
    if (number >= modulus) number.front() &= 0x7f;
    numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

void ExpectOpenSslsResults(Device& device, const Chain& chain) {
  std::minstd_rand random(chain.limbs);
  for (const Bytes& modulus : Moduli(32 * chain.limbs, random)) {
    const std::vector<Bytes> numbers = NumbersBelow(modulus, random);
    for (const ChainSteps steps : {ChainSteps{2, 1}, ChainSteps{0, 2}}) {
      const int blocks = (static_cast<int>(numbers.size()) - 1) / chain.kernel.items + 1;
      ChainRun run = ChainRun::Create(device, chain, steps, modulus, numbers, blocks).value();
      ASSERT_TRUE(absl::IsDataLoss(run.Verify())) << "nothing has run yet";
      ASSERT_EQ(run.Launch(), absl::OkStatus());
      ASSERT_EQ(run.Verify(), absl::OkStatus())
          << chain.arithmetic << " modulo " << BN_bn2hex(ToBigNum(modulus).get());
    }
  }
}

}  // namespace stampede::engine
