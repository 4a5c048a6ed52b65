#include "engine/device/key_pool.h"

#include <openssl/rand.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/log/check.h"
#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/key_memory.h"
#include "base/secret_bytes.h"

namespace stampede::engine {
namespace {

constexpr size_t kMostSlotsInSlab = 256;

}  // namespace

DeviceKey::~DeviceKey() { pool_.Release(facts_.size_class, facts_.record); }

absl::StatusOr<std::unique_ptr<KeyPool>> KeyPool::Create(Device& device,
                                                         const Arithmetic& arithmetic) {
  absl::StatusOr<std::unique_ptr<Stream>> stream = device.NewStream();
  if (!stream.ok()) return stream.status();
  absl::StatusOr<Memory> staging = device.AllocateStaging(
      std::ranges::max_element(arithmetic.sizes, {}, &SizedArithmetic::record_bytes)->record_bytes);
  if (!staging.ok()) return staging.status();
  return absl::WrapUnique(new KeyPool(device, arithmetic, *std::move(stream), *std::move(staging)));
}

KeyPool::KeyPool(Device& device, const Arithmetic& arithmetic, std::unique_ptr<Stream> stream,
                 Memory staging)
    : device_(device),
      arithmetic_(arithmetic),
      stream_(std::move(stream)),
      staging_(std::move(staging)) {
  for (int size = 0; size < kDeviceSizeClasses; ++size) {
    shelves_[size].record_bytes = arithmetic.sizes[size].record_bytes;
  }
}

absl::StatusOr<std::unique_ptr<ResidentKey>> KeyPool::Load(const PrivateKey& key) {
  const auto size = static_cast<int>(key.size_class());
  uint64_t fingerprint = 0;
  CHECK_EQ(RAND_bytes(reinterpret_cast<uint8_t*>(&fingerprint), sizeof fingerprint), 1);
  const absl::StatusOr<RecordImage> image = arithmetic_.sizes[size].make_record(key, fingerprint);
  if (!image.ok()) return image.status();

  const std::scoped_lock lock(mutex_);
  Shelf& shelf = shelves_[size];
  if (shelf.free_slots.empty()) {
    if (absl::Status grown = Grow(shelf); !grown.ok()) return grown;
  }
  uint8_t* slot = shelf.free_slots.back();
  std::ranges::copy(image->bytes, staging_.get());
  if (absl::Status copied = Flush(shelf, slot); !copied.ok()) return copied;
  shelf.free_slots.pop_back();
  Bytes modulus(arithmetic_.sizes[size].block_bytes);
  std::ranges::copy_backward(key.public_key().modulus(), modulus.end());
  return std::make_unique<DeviceKey>(*this,
                                     DeviceKey::Facts{.record = slot,
                                                      .fingerprint = fingerprint,
                                                      .modulus_bytes = key.public_key().size(),
                                                      .modulus = std::move(modulus),
                                                      .primes = key.primes(),
                                                      .public_steps = image->public_steps,
                                                      .size_class = key.size_class()});
}

// Slabs start small, since on the host they are key memory, of which little may be locked.
absl::Status KeyPool::Grow(Shelf& shelf) {
  const size_t slots = std::clamp<size_t>(shelf.slots, 1, kMostSlotsInSlab);
  const KeyMemoryScope key_memory;
  absl::StatusOr<Memory> slab = device_.Allocate(slots * shelf.record_bytes);
  if (!slab.ok()) return slab.status();
  for (size_t i = 0; i < slots; ++i) {
    shelf.free_slots.push_back(slab->get() + i * shelf.record_bytes);
  }
  shelf.slots += slots;
  slabs_.push_back(*std::move(slab));
  return absl::OkStatus();
}

absl::Status KeyPool::Flush(const Shelf& shelf, uint8_t* slot) {
  stream_->Upload(slot, staging_.get(), shelf.record_bytes);
  absl::Status status = stream_->Wait();
  Wipe(staging_.get(), shelf.record_bytes);
  if (!status.ok()) failed_ = true;
  return status;
}

void KeyPool::Release(SizeClass size_class, uint8_t* slot) {
  const std::scoped_lock lock(mutex_);
  Shelf& shelf = shelves_[static_cast<int>(size_class)];
  // This fails only on a lost device, whose memory nothing can reach any more.
  if (Flush(shelf, slot).ok()) shelf.free_slots.push_back(slot);
}

}  // namespace stampede::engine
