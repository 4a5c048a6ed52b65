#include "base/key_memory.h"

#include <openssl/crypto.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "base/secret_bytes.h"

namespace stampede {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kReserved = size_t{1} << 30;  // Addresses, for some 100,000 keys.

constexpr size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Hands out one range from its start, and keeps what is freed for pieces of the same size, of which
// keys have few.
class Arena {
 public:
  Arena()
      : start_(static_cast<uint8_t*>(
            mmap(nullptr, kReserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    PCHECK(start_ != MAP_FAILED);
  }

  bool Holds(const void* memory) const {
    return reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(start_) < kReserved;
  }
  static size_t SizeOf(const void* memory) {
    return (static_cast<const Header*>(memory) - 1)->size;
  }

  // Null once the range is used up.
  void* Allocate(size_t bytes) {
    const size_t size = RoundUp(bytes, sizeof(Header));
    const std::scoped_lock lock(mutex_);
    if (std::vector<void*>& freed = freed_[size]; !freed.empty()) {
      void* memory = freed.back();
      freed.pop_back();
      return memory;
    }
    const size_t end = used_ + sizeof(Header) + size;
    if (end > opened_ && !Open(RoundUp(end, kPage))) return nullptr;
    return new (start_ + std::exchange(used_, end)) Header{size} + 1;
  }

  void Free(void* memory) {
    const std::scoped_lock lock(mutex_);
    Wipe(memory, SizeOf(memory));
    freed_[SizeOf(memory)].push_back(memory);
  }

  void WipeForGood() {
    mutex_.lock();
    Wipe(start_, used_);
  }

 private:
  struct alignas(16) Header {
    size_t size;
  };

  bool Open(size_t end) {
    uint8_t* first = start_ + opened_;
    const bool open =
        end < kReserved && mprotect(first, end - opened_, PROT_READ | PROT_WRITE) == 0;
    const bool locked = open && mlock(first, end - opened_) == 0;
    LOG_IF_FIRST_N(WARNING, !locked, 1)
        << "Only " << opened_ / 1024 << " KiB of keys could be locked in memory, so the rest can "
        << "be swapped out. Raise the memlock limit, or turn swap off.";
    if (open) opened_ = end;
    return open;
  }

  uint8_t* const start_;
  std::mutex mutex_;  // Guards everything below.
  size_t used_ = 0, opened_ = 0;
  std::map<size_t, std::vector<void*>> freed_;
};

Arena* arena = nullptr;  // Set before there are threads.
thread_local int scopes = 0;

void* TryKeyMemory(size_t bytes) {
  return scopes > 0 && arena != nullptr ? arena->Allocate(bytes) : nullptr;
}

void* OpenSslMalloc(size_t bytes, const char* /*file*/, int /*line*/) {
  void* memory = TryKeyMemory(bytes);
  return memory != nullptr ? memory : std::malloc(bytes);
}

void OpenSslFree(void* memory, const char* /*file*/, int /*line*/) {
  arena->Holds(memory) ? arena->Free(memory) : std::free(memory);
}

void* OpenSslRealloc(void* memory, size_t bytes, const char* file, int line) {
  if (memory == nullptr) return OpenSslMalloc(bytes, file, line);
  if (!arena->Holds(memory)) return std::realloc(memory, bytes);
  void* moved = OpenSslMalloc(bytes, file, line);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, memory, std::min(bytes, Arena::SizeOf(memory)));
  arena->Free(memory);
  return moved;
}

}  // namespace

void ReserveKeyMemory() {
  CHECK(arena == nullptr);
  rlimit lockable = {};
  PCHECK(getrlimit(RLIMIT_MEMLOCK, &lockable) == 0);
  lockable.rlim_cur = lockable.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &lockable);  // Where a sandbox forbids it, the old limit serves.
  arena = new Arena;
  CHECK(CRYPTO_set_mem_functions(OpenSslMalloc, OpenSslRealloc, OpenSslFree));
}

KeyMemoryScope::KeyMemoryScope() { ++scopes; }
KeyMemoryScope::~KeyMemoryScope() { --scopes; }

void* AllocateSecret(size_t bytes) {
  void* memory = TryKeyMemory(bytes);
  return memory != nullptr ? memory : ::operator new(bytes);
}

void FreeSecret(void* memory, size_t bytes) {
  if (arena != nullptr && arena->Holds(memory)) return arena->Free(memory);
  Wipe(memory, bytes);
  ::operator delete(memory);
}

void WipeKeyMemory() {
  if (arena != nullptr) arena->WipeForGood();
}

}  // namespace stampede
