#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace stampede {

// What a call asks for, as the metrics and the audit log name it.
enum class Method : uint8_t {
  kSign,
  kDecrypt,
  kBlindSign,
  kBatchSign,
  kBatchDecrypt,
  kBatchBlindSign,
  kGetKey,
  kListKeys,
  kGetServerInfo,
  kVerify,
  kEncrypt,
};
inline constexpr std::array kMethodNames = {
    "Sign",   "Decrypt",  "BlindSign",     "BatchSign", "BatchDecrypt", "BatchBlindSign",
    "GetKey", "ListKeys", "GetServerInfo", "Verify",    "Encrypt"};

constexpr const char* MethodName(Method method) {
  return kMethodNames[static_cast<size_t>(method)];
}
constexpr bool UsesPrivateKey(Method method) { return method < Method::kGetKey; }
constexpr bool IsBatch(Method method) {
  return method >= Method::kBatchSign && UsesPrivateKey(method);
}

}  // namespace stampede
