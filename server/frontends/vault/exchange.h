#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/secret_bytes.h"
#include "server/core/request.h"

namespace stampede::vault {

struct Reply {
  int status = 200;
  SecretBytes json;
  std::string request_id;  // Empty unless the core had the call. The port then makes one.
  std::string headers;     // Further lines, each with its CRLF.
};

// One HTTP request, as its handler sees it. It lasts until the reply has left.
class Exchange {
 public:
  // The views last as long as the exchange.
  struct Head {
    std::string_view verb, target;
    bool from_browser = false, wants_wrapping = false;
    Headers headers;  // All but the method.
  };

  // Owned by the exchange. Exactly one of these follows ReadBody.
  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void OnBody(std::string_view body) = 0;
    // The body is over the limit, or else it never came.
    virtual void OnNoBody(bool too_large) = 0;
  };

  virtual ~Exchange() = default;

  // These three run on any thread, and do not block. Answer is the handler's last call.
  virtual void ReadBody() = 0;
  virtual void Answer(Reply reply) = 0;
  virtual bool caller_left() const = 0;

  Head head;
  bool is_last = false;  // Of its connection.
  std::unique_ptr<Handler> handler;
};

}  // namespace stampede::vault
