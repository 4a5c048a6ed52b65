#include "server/core/request_id.h"

#include <cstdint>

#include "absl/random/random.h"

namespace stampede {

RequestId::RequestId() {
  constexpr std::string_view kForm = "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx";
  thread_local absl::InsecureBitGen random;
  uint64_t bits = 0;
  for (size_t i = 0; i < text_.size(); ++i, bits >>= 4) {
    if (i % 16 == 0) bits = random();
    text_[i] = kForm[i] == 'x' ? "0123456789abcdef"[bits & 15] : kForm[i];
  }
}

}  // namespace stampede
