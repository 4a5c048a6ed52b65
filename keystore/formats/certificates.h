#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/secret_bytes.h"
#include "rsa/public_key.h"

// Certificates, in DER. One that is damaged or of no use is left out, and never keeps a key from
// loading.
namespace stampede {

inline constexpr size_t kMaxChainBytes = 32 << 10;

// Those in DER, or in PEM among whatever else. A damaged block gives an empty one.
std::vector<Bytes> FindCertificates(ByteView contents);

// The certificate of `key` and then its issuers, as far as they are there and fit kMaxChainBytes.
// Those `beside` its file go before those `within` it; then one that an authority issued before one
// that is self-signed; and then the last to expire.
std::vector<Bytes> ChainOf(const PublicKey& key, std::span<const Bytes> within,
                           std::span<const Bytes> beside = {});

}  // namespace stampede
