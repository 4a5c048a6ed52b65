#pragma once

#include <string>

#include "absl/time/time.h"

namespace stampede {

// How to reach a server. Apart from endpoint.h so that flag parsing need not include gRPC.
struct ConnectionOptions {
  bool uses_tls() const {
    return tls || !tls_ca.empty() || !tls_cert.empty() || !tls_server_name.empty();
  }

  std::string server = "127.0.0.1:50051";      // A gRPC target, or several with commas.
  absl::Duration timeout = absl::Seconds(30);  // Of each call.

  bool tls = false;
  std::string tls_ca;  // Empty for the system's authorities.
  std::string tls_cert;
  std::string tls_key;
  std::string tls_server_name;  // Empty for the name in `server`.
  std::string token_file;       // Empty for $STAMPEDE_TOKEN, if that is set.
  bool insecure = false;        // Allows plaintext to another machine.
};

}  // namespace stampede
