#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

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
  kBatchVerify,
  kBatchEncrypt,
};
inline constexpr std::array kMethodNames = {
    "Sign",           "Decrypt",     "BlindSign",   "BatchSign",     "BatchDecrypt",
    "BatchBlindSign", "GetKey",      "ListKeys",    "GetServerInfo", "Verify",
    "Encrypt",        "BatchVerify", "BatchEncrypt"};

constexpr const char* MethodName(Method method) {
  return kMethodNames[static_cast<size_t>(method)];
}
constexpr bool UsesPrivateKey(Method method) { return method < Method::kGetKey; }
constexpr bool UsesPublicKey(Method method) { return method >= Method::kVerify; }
constexpr bool IsBatch(Method method) {
  return std::string_view(MethodName(method)).starts_with("Batch");
}

// The port by which a call came.
enum class Protocol : uint8_t { kGrpc, kVault };
inline constexpr std::array kProtocolNames = {"grpc", "vault"};

}  // namespace stampede
