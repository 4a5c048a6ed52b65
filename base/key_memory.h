#pragma once

#include <cstddef>

// Keys lie together in pages that are locked against swapping, and that can be wiped at a stroke.
// Locking the whole process instead would need far more than containers allow. Thread-safe.
namespace stampede {

// Call once, before OpenSSL's first use. Without it, keys lie in ordinary memory. Past the hard
// RLIMIT_MEMLOCK they still load, unlocked, and the log says so once.
void ReserveKeyMemory();

// While one lives, what its thread allocates through a SecretVector or OpenSSL is key memory.
class KeyMemoryScope {
 public:
  KeyMemoryScope();
  ~KeyMemoryScope();
  KeyMemoryScope(const KeyMemoryScope&) = delete;
  KeyMemoryScope& operator=(const KeyMemoryScope&) = delete;
};

// Aligned to 16 bytes, and never null. Freeing wipes.
void* AllocateSecret(size_t bytes);
void FreeSecret(void* memory, size_t bytes);

// For a process that is about to exit without running destructors. No key is usable afterwards, and
// a thread that loads or frees one blocks.
void WipeKeyMemory();

}  // namespace stampede
