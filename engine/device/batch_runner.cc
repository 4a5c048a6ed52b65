#include "engine/device/batch_runner.h"

#include <endian.h>
#include <immintrin.h>
#include <openssl/rand.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "absl/log/check.h"
#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/prefetch.h"
#include "base/secret_bytes.h"
#include "engine/device/key_pool.h"
#include "engine/pipeline/batch.h"

namespace stampede::engine {
namespace {

constexpr size_t kMaxBlockBytes = 512;

// Where a batch's parts lie. Each way takes one copy: a request is the header, inputs, keys and
// tiles, and a reply is the outputs and seals.
struct Offsets {
  Offsets(size_t block_bytes, size_t item_count, size_t tile_count)
      : keys(kInputs + item_count * block_bytes),
        tiles(keys + item_count * sizeof(void*)),
        request_end(tiles + tile_count * sizeof(Tile)),
        seals(item_count * block_bytes),
        reply_end(seals + item_count * sizeof(uint64_t)) {}

  static constexpr size_t kInputs = 128;
  static_assert(sizeof(BatchHeader) <= kInputs);
  size_t keys, tiles, request_end;
  size_t seals, reply_end;
};

template <class T>
T* At(const Memory& memory, size_t offset) {
  return reinterpret_cast<T*>(memory.get() + offset);
}

std::span<uint8_t> BlockAt(const Memory& memory, size_t offset, size_t index, size_t block_bytes) {
  return {memory.get() + offset + index * block_bytes, block_bytes};
}

ByteView InputOf(const Operation& operation) {
  return {operation.input, DeviceKey::Of(operation).modulus_bytes};
}

size_t FinishBlocks(const Kernel& finish, size_t items) {
  return (items + finish.items - 1) / finish.items;
}

void ToBlock(const uint8_t* number, size_t size, void* block, size_t block_bytes) {
  std::memset(block, 0, block_bytes - size);
  std::memcpy(static_cast<uint8_t*>(block) + block_bytes - size, number, size);
}

// Whether one block is below another, in constant time.
bool IsBelow(const void* x, const void* y, size_t block_bytes) {
  const auto word = [](const void* block, size_t offset) {
    uint64_t big_endian = 0;
    std::memcpy(&big_endian, static_cast<const uint8_t*>(block) + offset, sizeof big_endian);
    return be64toh(big_endian);
  };
  unsigned char borrow = 0;
  unsigned long long difference = 0;
  for (size_t end = block_bytes; end > 0; end -= 8) {
    borrow = _subborrow_u64(borrow, word(x, end - 8), word(y, end - 8), &difference);
  }
  return borrow != 0;
}

// Hands `output` over if the device sealed it for this batch, this key and the caller's own input.
// The device compared it with the same copy of n that it reduced it by, so that is checked again.
void Deliver(Operation& operation, uint64_t nonce, const uint32_t* output, uint64_t seal,
             size_t block_bytes) {
  const DeviceKey::Facts& key = DeviceKey::Of(operation);
  uint32_t input[kMaxBlockBytes / 4];
  ToBlock(operation.input, key.modulus_bytes, input, block_bytes);
  Sealer sealer(nonce, key.fingerprint);
  for (size_t i = 0; i < block_bytes / 4; ++i) sealer.Add(input[i], output[i]);
  operation.verified = seal == sealer.Seal() && IsBelow(output, key.modulus.data(), block_bytes);
  if (operation.verified) {
    const uint8_t* end = reinterpret_cast<const uint8_t*>(output) + block_bytes;
    std::memcpy(operation.output, end - key.modulus_bytes, key.modulus_bytes);
  }
}

}  // namespace

void BatchRunner::Needs::Include(const SizedArithmetic& arithmetic, size_t items, size_t tiles) {
  CHECK_LE(arithmetic.block_bytes, kMaxBlockBytes);
  const Offsets offsets(arithmetic.block_bytes, items, tiles);
  const KernelSet& kernels = arithmetic.kernels;
  request_bytes = std::max(request_bytes, offsets.request_end);
  reply_bytes = std::max(reply_bytes, offsets.reply_end);
  scratch_bytes = std::max({scratch_bytes, 2 * tiles * kernels.one_key_power.scratch_bytes,
                            2 * tiles * kernels.any_key_power.scratch_bytes,
                            FinishBlocks(kernels.finish, items) * kernels.finish.scratch_bytes});
}

absl::StatusOr<std::unique_ptr<BatchRunner>> BatchRunner::Create(Device& device,
                                                                 const Needs& needs) {
  auto runner = absl::WrapUnique(new BatchRunner);
  absl::Status status;
  const auto take = [&status](auto made, auto& member) {
    status.Update(made.status());
    if (made.ok()) member = *std::move(made);
  };
  take(device.NewStream(), runner->stream_);
  take(device.AllocateStaging(needs.request_bytes), runner->host_request_);
  take(device.AllocateStaging(needs.reply_bytes), runner->host_reply_);
  take(device.Allocate(needs.request_bytes), runner->request_);
  take(device.Allocate(needs.reply_bytes), runner->reply_);
  take(device.Allocate(needs.reply_bytes), runner->halves_);
  take(device.Allocate(needs.scratch_bytes), runner->scratch_);
  if (!status.ok()) return status;
  return runner;
}

BatchRunner::~BatchRunner() {
  if (stream_ != nullptr) stream_->Wait().IgnoreError();  // For the last batch's wipes.
}

absl::Status BatchRunner::Run(const SizedArithmetic& arithmetic, const void* tables) {
  const size_t items = tiling_.order.size(), block_bytes = arithmetic.block_bytes;
  const Offsets offsets(block_bytes, items, tiling_.tiles.size());
  BatchArguments batch = {.header = At<BatchHeader>(request_, 0),
                          .tiles = At<Tile>(request_, offsets.tiles),
                          .keys = At<const void*>(request_, offsets.keys),
                          .inputs = At<uint32_t>(request_, Offsets::kInputs),
                          .halves = At<uint32_t>(halves_, 0),
                          .outputs = At<uint32_t>(reply_, 0),
                          .seals = At<uint64_t>(reply_, offsets.seals),
                          .tables = tables,
                          .scratch = scratch_.get(),
                          .items = static_cast<int32_t>(items),
                          .public_steps = 0};

  CHECK_EQ(RAND_priv_bytes(host_request_.get(), sizeof(BatchHeader)), 1);
  const uint64_t nonce = At<BatchHeader>(host_request_, 0)->nonce;
  std::ranges::copy(tiling_.tiles, At<Tile>(host_request_, offsets.tiles));
  for (size_t i = 0; i < items; ++i) {
    if (const size_t ahead = i + kPrefetchDistance; ahead < items) {
      PrefetchForReading(InputOf(*tiling_.order[ahead]));
      PrefetchForWriting(BlockAt(host_request_, Offsets::kInputs, ahead, block_bytes));
    }
    const Operation& operation = *tiling_.order[i];
    const DeviceKey::Facts& key = DeviceKey::Of(operation);
    At<const void*>(host_request_, offsets.keys)[i] = key.record;
    ToBlock(operation.input, key.modulus_bytes,
            BlockAt(host_request_, Offsets::kInputs, i, block_bytes).data(), block_bytes);
    batch.public_steps = std::max(batch.public_steps, key.public_steps);
  }

  const Kernel& finish = arithmetic.kernels.finish;
  stream_->Upload(request_.get(), host_request_.get(), offsets.request_end);
  stream_->Launch(*tiling_.kernel, static_cast<int>(2 * tiling_.tiles.size()), batch);
  stream_->Launch(finish, static_cast<int>(FinishBlocks(finish, items)), batch);
  stream_->Download(host_reply_.get(), reply_.get(), offsets.reply_end);
  absl::Status status = stream_->Wait();

  for (size_t i = 0; status.ok() && i < items; ++i) {
    if (const size_t ahead = i + kPrefetchDistance; ahead < items) {
      const Operation& operation = *tiling_.order[ahead];
      PrefetchForReading(InputOf(operation));
      PrefetchForReading(BlockAt(host_reply_, 0, ahead, block_bytes));
      PrefetchForWriting({operation.output, InputOf(operation).size()});
    }
    Deliver(*tiling_.order[i], nonce, At<uint32_t>(host_reply_, i * block_bytes),
            At<uint64_t>(host_reply_, offsets.seals)[i], block_bytes);
  }
  Wipe(host_request_.get(), sizeof(BatchHeader));
  Wipe(host_reply_.get(), offsets.reply_end);
  // Copying those zeros, unlike a memset, needs no free multiprocessor. Nothing waits for it.
  stream_->Upload(request_.get(), host_reply_.get(), sizeof(BatchHeader));
  stream_->Upload(reply_.get(), host_reply_.get(), offsets.reply_end);
  return status;
}

}  // namespace stampede::engine
