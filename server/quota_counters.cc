// conda-forge's gRPC 1.78 registers a resource quota's three counters on their first use, after it
// has made arrays of length 0 for them. Reaching the quota would then write past those arrays, so
// here every empty array gets room for the counters. Its build of 1.83 does not need this file.
#include <cstddef>
#include <cstdint>
#include <new>

namespace {

size_t WithRoomForCounters(size_t bytes) { return bytes == 0 ? 3 * sizeof(uint64_t) : bytes; }

}  // namespace

void* operator new[](size_t bytes) { return operator new(WithRoomForCounters(bytes)); }
void* operator new[](size_t bytes, const std::nothrow_t& tag) noexcept {
  return operator new(WithRoomForCounters(bytes), tag);
}
void operator delete[](void* array) noexcept { operator delete(array); }
void operator delete[](void* array, const std::nothrow_t& /*tag*/) noexcept {
  operator delete(array);
}
void operator delete[](void* array, size_t /*bytes*/) noexcept { operator delete(array); }
