#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace stampede {

// Both in PEM.
struct TestCertificate {
  std::string certificate;  // Followed by any intermediates.
  std::string key;
};

struct CertificateSpec {
  std::string common_name = "test";
  std::vector<std::string> uris;  // Taken byte for byte, as are the DNS names.
  std::vector<std::string> dns_names;
  std::vector<std::string> ip_addresses;
  absl::Time not_before = absl::Now() - absl::Hours(48);
  absl::Time not_after = absl::Now() + absl::Hours(24);
  std::string key_kind = "P-256";  // A curve, or ED25519.
  std::string extended_key_usage;  // As in OpenSSL's configuration, or empty for no limit.
};

// A certificate authority made at run time, with P-256 keys. Two of them never trust each other,
// even under one name.
class TestAuthority {
 public:
  explicit TestAuthority(const std::string& name = "Test CA");

  // The root, in PEM.
  const std::string& certificate() const;

  TestAuthority NewIntermediate(const std::string& name,
                                const std::string& extended_key_usage = "") const;

  TestCertificate Issue(const CertificateSpec& spec) const;
  // For localhost, 127.0.0.1 and ::1.
  TestCertificate IssueServer(absl::Time not_after = absl::Now() + absl::Hours(24)) const;
  // `identity` is a URI if it has a colon, and otherwise a DNS name.
  TestCertificate IssueClient(const std::string& identity,
                              absl::Time not_after = absl::Now() + absl::Hours(24)) const;

 private:
  struct Signer;

  explicit TestAuthority(std::shared_ptr<const Signer> signer);

  std::shared_ptr<const Signer> signer_;
};

}  // namespace stampede
