#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/key_memory.h"

namespace stampede {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

inline ByteView AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
inline std::string_view AsText(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <std::unsigned_integral T>
constexpr std::array<uint8_t, sizeof(T)> BigEndian(T value) {
  std::array<uint8_t, sizeof(T)> bytes{};
  for (size_t i = 0; i < sizeof(T); ++i) bytes[sizeof(T) - 1 - i] = value >> (8 * i) & 0xff;
  return bytes;
}

// The same big-endian number. Its time shows how many zeros it drops.
inline ByteView WithoutLeadingZeros(ByteView number) {
  while (!number.empty() && number.front() == 0) number = number.subspan(1);
  return number;
}

// Zeroes memory in a way that the compiler cannot drop.
inline void Wipe(void* memory, size_t size) { explicit_bzero(memory, size); }

// Wipes what it frees, so also the old buffer of a vector that grows.
template <class T>
struct WipingAllocator {
  using value_type = T;

  WipingAllocator() = default;
  template <class U>
  explicit WipingAllocator(const WipingAllocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(AllocateSecret(count * sizeof(T))); }
  void deallocate(T* memory, size_t count) { FreeSecret(memory, count * sizeof(T)); }
  bool operator==(const WipingAllocator&) const = default;
};

template <class T>
using SecretVector = std::vector<T, WipingAllocator<T>>;
using SecretBytes = SecretVector<uint8_t>;

}  // namespace stampede
