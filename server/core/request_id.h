#pragma once

#include <array>
#include <string_view>

namespace stampede {

// A random UUID, which ties a reply to the logs. It is no secret.
class RequestId {
 public:
  RequestId();

  std::string_view text() const { return {text_.data(), text_.size()}; }

 private:
  std::array<char, 36> text_ = {};
};

}  // namespace stampede
