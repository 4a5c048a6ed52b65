#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "engine/device/arithmetic.h"
#include "engine/device/device.h"
#include "engine/engine.h"
#include "rsa/private_key.h"

namespace stampede::engine {

class KeyPool;

// A key in a slot of device memory. Destruction wipes and frees the slot.
class DeviceKey final : public ResidentKey {
 public:
  struct Facts {
    uint8_t* record;  // On the device.
    uint64_t fingerprint;
    size_t modulus_bytes;
    Bytes modulus;  // As a block.
    int primes, public_steps;
    SizeClass size_class;
  };

  DeviceKey(KeyPool& pool, Facts facts) : pool_(pool), facts_(std::move(facts)) {}
  DeviceKey(const DeviceKey&) = delete;
  DeviceKey& operator=(const DeviceKey&) = delete;
  ~DeviceKey() override;

  static const Facts& Of(const Operation& operation) {
    return static_cast<const DeviceKey*>(operation.key)->facts_;
  }

 private:
  KeyPool& pool_;
  Facts facts_;
};

// The resident keys of one device. Grows as needed. Thread-safe.
class KeyPool {
 public:
  // Both arguments outlive the pool, which outlives its keys.
  static absl::StatusOr<std::unique_ptr<KeyPool>> Create(Device& device,
                                                         const Arithmetic& arithmetic);

  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key);
  // Whether a copy has failed, as only one to a lost device does.
  bool failed() const { return failed_; }

 private:
  friend class DeviceKey;

  KeyPool(Device& device, const Arithmetic& arithmetic, std::unique_ptr<Stream> stream,
          Memory staging);

  // The records of one size class.
  struct Shelf {
    size_t record_bytes = 0, slots = 0;
    std::vector<uint8_t*> free_slots;
  };

  absl::Status Grow(Shelf& shelf);
  // Copies the staging buffer to a slot, and leaves the buffer zeroed.
  absl::Status Flush(const Shelf& shelf, uint8_t* slot);
  void Release(SizeClass size_class, uint8_t* slot);

  Device& device_;
  const Arithmetic& arithmetic_;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;  // Guards everything below.
  std::unique_ptr<Stream> stream_;
  // Ours, because a copy from ordinary memory would leave the key in the driver's.
  Memory staging_;
  std::vector<Memory> slabs_;
  std::array<Shelf, kDeviceSizeClasses> shelves_;
};

}  // namespace stampede::engine
