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
#include "base/secret_bytes.h"

namespace stampede::engine {
namespace {

constexpr size_t kSlotsPerSlab = 256;

}  // namespace

DeviceKey::~DeviceKey() { pool_.Release(facts_.record); }

absl::StatusOr<std::unique_ptr<KeyPool>> KeyPool::Create(Device& device,
                                                         const SizedArithmetic& arithmetic) {
  absl::StatusOr<std::unique_ptr<Stream>> stream = device.NewStream();
  if (!stream.ok()) return stream.status();
  absl::StatusOr<Memory> staging = device.AllocateStaging(arithmetic.record_bytes);
  if (!staging.ok()) return staging.status();
  return absl::WrapUnique(new KeyPool(device, arithmetic, *std::move(stream), *std::move(staging)));
}

KeyPool::KeyPool(Device& device, const SizedArithmetic& arithmetic, std::unique_ptr<Stream> stream,
                 Memory staging)
    : device_(device),
      arithmetic_(arithmetic),
      stream_(std::move(stream)),
      staging_(std::move(staging)) {}

absl::StatusOr<std::unique_ptr<ResidentKey>> KeyPool::Load(const PrivateKey& key) {
  uint64_t fingerprint = 0;
  CHECK_EQ(RAND_bytes(reinterpret_cast<uint8_t*>(&fingerprint), sizeof fingerprint), 1);
  const absl::StatusOr<RecordImage> image = arithmetic_.make_record(key, fingerprint);
  if (!image.ok()) return image.status();

  const std::scoped_lock lock(mutex_);
  if (free_slots_.empty()) {
    if (absl::Status grown = Grow(); !grown.ok()) return grown;
  }
  uint8_t* slot = free_slots_.back();
  std::ranges::copy(image->bytes, staging_.get());
  if (absl::Status copied = Flush(slot); !copied.ok()) return copied;
  free_slots_.pop_back();
  Bytes modulus(arithmetic_.block_bytes);
  std::ranges::copy_backward(key.public_key().modulus(), modulus.end());
  return std::make_unique<DeviceKey>(*this,
                                     DeviceKey::Facts{.record = slot,
                                                      .fingerprint = fingerprint,
                                                      .modulus_bytes = key.public_key().size(),
                                                      .modulus = std::move(modulus),
                                                      .public_steps = image->public_steps,
                                                      .size_class = key.size_class()});
}

absl::Status KeyPool::Grow() {
  absl::StatusOr<Memory> slab = device_.Allocate(kSlotsPerSlab * arithmetic_.record_bytes);
  if (!slab.ok()) return slab.status();
  for (size_t i = 0; i < kSlotsPerSlab; ++i) {
    free_slots_.push_back(slab->get() + i * arithmetic_.record_bytes);
  }
  slabs_.push_back(*std::move(slab));
  return absl::OkStatus();
}

absl::Status KeyPool::Flush(uint8_t* slot) {
  stream_->Upload(slot, staging_.get(), arithmetic_.record_bytes);
  absl::Status status = stream_->Wait();
  Wipe(staging_.get(), arithmetic_.record_bytes);
  if (!status.ok()) failed_ = true;
  return status;
}

void KeyPool::Release(uint8_t* slot) {
  const std::scoped_lock lock(mutex_);
  // This fails only on a lost device, whose memory nothing can reach any more.
  if (Flush(slot).ok()) free_slots_.push_back(slot);
}

}  // namespace stampede::engine
