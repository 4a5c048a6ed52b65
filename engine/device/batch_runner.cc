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

constexpr size_t kBlockUnit = 64, kMaxBlockBytes = size_t{kMostPrimes} * 256;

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

// An input as a block. Most are one already; the others are widened in `room`.
const uint8_t* AsBlock(ByteView input, size_t block_bytes, uint8_t* room) {
  if (input.size() == block_bytes) return input.data();
  std::memset(room, 0, block_bytes - input.size());
  std::ranges::copy(input, room + block_bytes - input.size());
  return room;
}

// Only the device reads the copy, so it goes past the caches, and its lines are never fetched.
void Stage(const uint8_t* block, std::span<uint8_t> staged) {
  for (size_t i = 0; i < staged.size(); i += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(&staged[i]),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + i)));
  }
}

template <class Word>
Word WordAt(const uint8_t* bytes, size_t index) {
  Word word = 0;
  std::memcpy(&word, bytes + index * sizeof word, sizeof word);
  return word;
}

// Whether one block is below another, in constant time.
bool IsBelow(const uint8_t* x, const uint8_t* y, size_t block_bytes) {
  unsigned char borrow = 0;
  unsigned long long difference = 0;
  for (size_t end = block_bytes / 8; end > 0; end -= kBlockUnit / 8) {
#pragma GCC unroll 8
    for (size_t i = 1; i <= kBlockUnit / 8; ++i) {
      borrow = _subborrow_u64(borrow, be64toh(WordAt<uint64_t>(x, end - i)),
                              be64toh(WordAt<uint64_t>(y, end - i)), &difference);
    }
  }
  return borrow != 0;
}

// Hands `output` over if the device sealed it for this batch, this key and the caller's own input.
// The device compared it with the same copy of n that it reduced it by, so that is checked again.
void Deliver(Operation& operation, uint64_t nonce, ByteView output, uint64_t seal) {
  const DeviceKey::Facts& key = DeviceKey::Of(operation);
  uint8_t room[kMaxBlockBytes];
  const uint8_t* input = AsBlock(InputOf(operation), output.size(), room);
  Sealer sealer(nonce, key.fingerprint);
  const size_t words =
      output.size() / kBlockUnit * (kBlockUnit / 4);  // So that the loop vectorizes.
  for (size_t i = 0; i < words; ++i) {
    sealer.Add(i, WordAt<uint32_t>(input, i), WordAt<uint32_t>(output.data(), i));
  }
  operation.verified =
      seal == sealer.Seal(key.primes) && IsBelow(output.data(), key.modulus.data(), output.size());
  if (operation.verified) std::ranges::copy(output.last(key.modulus_bytes), operation.output);
}

}  // namespace

void BatchRunner::Needs::Include(const SizedArithmetic& arithmetic, size_t items, size_t tiles) {
  CHECK(arithmetic.block_bytes % kBlockUnit == 0 && arithmetic.block_bytes <= kMaxBlockBytes);
  const Offsets offsets(arithmetic.block_bytes, items, tiles);
  const KernelSet& kernels = arithmetic.kernels;
  request_bytes = std::max(request_bytes, offsets.request_end);
  reply_bytes = std::max(reply_bytes, offsets.reply_end);
  partial_bytes = std::max(partial_bytes, items * arithmetic.primes * arithmetic.partial_bytes);
  const size_t blocks = tiles * arithmetic.primes;
  scratch_bytes = std::max({scratch_bytes, blocks * kernels.one_key_power.scratch_bytes,
                            blocks * kernels.any_key_power.scratch_bytes,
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
  take(device.Allocate(needs.partial_bytes), runner->partials_);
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
                          .partials = At<uint32_t>(partials_, 0),
                          .outputs = At<uint32_t>(reply_, 0),
                          .seals = At<uint64_t>(reply_, offsets.seals),
                          .tables = tables,
                          .scratch = scratch_.get(),
                          .items = static_cast<int32_t>(items),
                          .primes = arithmetic.primes,
                          .block_words = static_cast<int32_t>(block_bytes / sizeof(uint32_t)),
                          .public_steps = 0,
                          .secret_steps = arithmetic.secret_steps};

  CHECK_EQ(RAND_priv_bytes(host_request_.get(), sizeof(BatchHeader)), 1);
  const uint64_t nonce = At<BatchHeader>(host_request_, 0)->nonce;
  std::ranges::copy(tiling_.tiles, At<Tile>(host_request_, offsets.tiles));
  for (size_t i = 0; i < items; ++i) {
    if (const size_t ahead = i + kPrefetchDistance; ahead < items) {
      PrefetchForReading(InputOf(*tiling_.order[ahead]));
    }
    const Operation& operation = *tiling_.order[i];
    const DeviceKey::Facts& key = DeviceKey::Of(operation);
    At<const void*>(host_request_, offsets.keys)[i] = key.record;
    uint8_t room[kMaxBlockBytes];
    Stage(AsBlock(InputOf(operation), block_bytes, room),
          BlockAt(host_request_, Offsets::kInputs, i, block_bytes));
    batch.public_steps = std::max(batch.public_steps, key.public_steps);
  }
  _mm_sfence();

  const Kernel& finish = arithmetic.kernels.finish;
  stream_->Upload(request_.get(), host_request_.get(), offsets.request_end);
  stream_->Launch(*tiling_.kernel, arithmetic.primes * static_cast<int>(tiling_.tiles.size()),
                  batch);
  stream_->Launch(finish, static_cast<int>(FinishBlocks(finish, items)), batch);
  stream_->Download(host_reply_.get(), reply_.get(), offsets.reply_end);
  absl::Status status = stream_->Wait();

  for (size_t i = 0; status.ok() && i < items; ++i) {
    if (const size_t ahead = i + kPrefetchDistance; ahead < items) {
      const Operation& operation = *tiling_.order[ahead];
      PrefetchForWriting(BlockAt(host_reply_, 0, ahead, block_bytes));
      PrefetchForWriting({operation.output, InputOf(operation).size()});
    }
    Deliver(*tiling_.order[i], nonce, BlockAt(host_reply_, 0, i, block_bytes),
            At<uint64_t>(host_reply_, offsets.seals)[i]);
  }
  Wipe(host_request_.get(), sizeof(BatchHeader));
  Wipe(host_reply_.get(), offsets.reply_end);
  // Copying those zeros, unlike a memset, needs no free multiprocessor. Nothing waits for it.
  stream_->Upload(request_.get(), host_reply_.get(), sizeof(BatchHeader));
  stream_->Upload(reply_.get(), host_reply_.get(), offsets.reply_end);
  return status;
}

}  // namespace stampede::engine
