#include <malloc.h>

#include <cstdlib>

// conda-forge's jemalloc replaces free but not this, so glibc's would give it foreign pointers.
extern "C" void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return memalign(alignment, size);
}
