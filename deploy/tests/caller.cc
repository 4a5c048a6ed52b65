// The C++ caller of test_proxies.py, which gives its contract.
#include <iostream>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "client/library/client.h"

int main(int argc, char** argv) {
  CHECK_EQ(argc, 5);
  const auto client =
      stampede::Client::Create({.connection = {.server = argv[1],
                                               .timeout = absl::Seconds(std::stoi(argv[4])),
                                               .tls_ca = argv[2],
                                               .token_file = argv[3]}})
          .value();

  std::vector<stampede::v1::SignRequest> requests;
  for (std::string message; std::cin >> message;) {
    stampede::v1::SignRequest& request = requests.emplace_back();
    request.set_key("jwt");
    request.set_padding(stampede::v1::PADDING_PKCS1_V15);
    request.set_hash(stampede::v1::HASH_SHA256);
    request.set_message(message);
  }
  for (const stampede::Result& result : client->SignMany(requests)) {
    if (!result.ok()) {
      std::cerr << result.status() << "\n";
      return 1;
    }
    std::cout << absl::BytesToHexString(result->bytes) << "\n";
  }
}
