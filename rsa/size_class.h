#pragma once

#include <array>
#include <cstdint>

namespace stampede {

// Keys that can share a batch. The count of primes and the longest of them decide, so a class also
// holds the sizes below its name, and very unequal primes put a key in a larger class.
enum class SizeClass : uint8_t {
  kRsa2048,
  kRsa3072,
  kRsa4096,
  kThreeOf683,
  kThreeOf1024,
  kThreeOf1536,
  kThreeOf2048,
  kFourOf1024,
  kFourOf1536,
  kFourOf2048,
  kFiveOf2048,
  kLarger,
};
inline constexpr int kSizeClasses = static_cast<int>(SizeClass::kLarger) + 1;

// The most that a class holds.
struct KeySize {
  int primes, prime_bits;
  int modulus_bits = primes * prime_bits;
};

// By SizeClass, but for kLarger.
inline constexpr std::array<KeySize, kSizeClasses - 1> kKeySizes = {{{2, 1024},
                                                                     {2, 1536},
                                                                     {2, 2048},
                                                                     {3, 683, 2048},
                                                                     {3, 1024},
                                                                     {3, 1536},
                                                                     {3, 2048},
                                                                     {4, 1024},
                                                                     {4, 1536},
                                                                     {4, 2048},
                                                                     {5, 2048}}};

constexpr SizeClass SizeClassOf(KeySize key) {
  int index = 0;
  for (const KeySize& most : kKeySizes) {
    if (key.primes == most.primes && key.prime_bits <= most.prime_bits &&
        key.modulus_bits <= most.modulus_bits) {
      break;
    }
    ++index;
  }
  return static_cast<SizeClass>(index);
}

// Roughly how many times the work of a two-prime RSA-2048 operation.
constexpr double RelativeWork(SizeClass size_class) {
  if (size_class == SizeClass::kLarger) return 48;
  const auto [primes, prime_bits, modulus_bits] = kKeySizes[static_cast<int>(size_class)];
  if (prime_bits > 1024) return primes * (prime_bits > 1536 ? 3 : 1.5);
  return primes * (prime_bits == 1024 ? 0.5 : 0.2);
}

}  // namespace stampede
