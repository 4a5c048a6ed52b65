#pragma once

#include <vector>

#include "rsa/test_keys.h"
#include "server/core/test_rig.h"

namespace stampede::fuzz {

// A key for each purpose, named after it, with two sizes and a disabled version.
inline std::vector<StoredKey> Keys() {
  const std::vector<StoredVersion> versions = {{1, true, TestKey(1024, 1024), "kid1"},
                                               {2, true, TestKey(1025, 1024), "kid2"},
                                               {3, false, TestKey(1023, 1024), "kid3"}};
  std::vector<StoredKey> keys;
  for (const Purpose purpose : {Purpose::kBlindSign, Purpose::kDecrypt, Purpose::kSign}) {
    Policy policy = Policy::Default(purpose);
    if (purpose == Purpose::kDecrypt) policy.paddings = {Padding::kPkcs1v15, Padding::kOaep};
    keys.push_back({PurposeName(purpose), policy, 1, versions});
  }
  return keys;
}

inline TestRig& SharedRig() {
  static TestRig rig(Keys());
  return rig;
}

}  // namespace stampede::fuzz
