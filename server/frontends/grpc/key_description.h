#pragma once

#include <array>

#include "keystore/snapshot.h"
#include "stampede/v1/signer.pb.h"

namespace stampede {

// In the order of Padding and of Hash.
inline constexpr std::array kWirePaddings = {v1::PADDING_PKCS1_V15, v1::PADDING_PSS,
                                             v1::PADDING_OAEP};
inline constexpr std::array kWireHashes = {v1::HASH_SHA1, v1::HASH_SHA224, v1::HASH_SHA256,
                                           v1::HASH_SHA384, v1::HASH_SHA512};

inline v1::Padding ToWire(Padding padding) { return kWirePaddings[static_cast<size_t>(padding)]; }
inline v1::Hash ToWire(Hash hash) { return kWireHashes[static_cast<size_t>(hash)]; }

// All that GetKey gives but `max_queue_items`, which takes a server.
v1::Key ToWire(const StoredKey& stored);

}  // namespace stampede
