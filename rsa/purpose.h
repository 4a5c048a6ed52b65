#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace stampede {

// A key serves exactly one.
enum class Purpose : uint8_t { kSign, kDecrypt, kBlindSign };
inline constexpr std::array kAllPurposes = {Purpose::kSign, Purpose::kDecrypt, Purpose::kBlindSign};

// As in policy files.
constexpr const char* PurposeName(Purpose purpose) {
  constexpr std::array kNames = {"sign", "decrypt", "blind_sign"};
  return kNames[static_cast<size_t>(purpose)];
}

}  // namespace stampede
