#pragma once

#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "batching/engine_set.h"
#include "engine/engine.h"
#include "rsa/private_key.h"

namespace stampede {

// A key with its copy in each engine that may run it. Immutable, so work in flight cannot race with
// a reload. Destruction wipes the copies, and may block briefly on a device.
class KeyHandle {
 public:
  // Loads the key into the CPU engine and, if its class is at home there, into every GPU.
  static absl::StatusOr<std::shared_ptr<const KeyHandle>> Load(
      std::shared_ptr<const PrivateKey> key, const EngineSet& engines);

  const PrivateKey& key() const { return *key_; }
  // The key's, kept here so that queueing a block reads nothing but the handle.
  uint32_t size() const { return size_; }
  SizeClass size_class() const { return size_class_; }
  // Null for a GPU that does not take the key.
  const ResidentKey* resident(int engine_index) const { return residents_[engine_index].get(); }

 private:
  KeyHandle() = default;

  uint32_t size_ = 0;
  SizeClass size_class_ = {};
  absl::InlinedVector<std::unique_ptr<ResidentKey>, 2> residents_;
  std::shared_ptr<const PrivateKey> key_;
};

}  // namespace stampede
