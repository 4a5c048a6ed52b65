#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace stampede::fuzz {

// Code that reads untrusted bytes, with the properties that must hold whatever they are.
struct Target {
  std::string_view name;
  // Inputs that it accepts.
  std::vector<std::string> (*seeds)();
  // Returns whether it accepted `input`. A broken property is a CHECK failure.
  bool (*run)(std::string_view input);
};

extern const Target kWire, kCall;                       // requests.cc
extern const Target kVault;                             // vault.cc
extern const Target kAgent;                             // agent.cc
extern const Target kOaep, kPkcs1v15, kPss;             // paddings.cc
extern const Target kJwk, kVaultKey, kPolicy, kAccess;  // files.cc
extern const Target kJwt, kJwkSet;                      // jwt.cc

inline constexpr const Target* kTargets[] = {&kWire,     &kCall, &kVault, &kAgent,    &kOaep,
                                             &kPkcs1v15, &kPss,  &kJwk,   &kVaultKey, &kPolicy,
                                             &kAccess,   &kJwt,  &kJwkSet};

// An error goes into logs and replies, so it is one short line of ASCII whatever the input was.
void CheckMessage(const absl::Status& error);

}  // namespace stampede::fuzz
