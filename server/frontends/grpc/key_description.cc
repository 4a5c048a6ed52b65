#include "server/frontends/grpc/key_description.h"

#include <algorithm>

#include "rsa/public_key_encoding.h"

namespace stampede {
namespace {

// In the order of Purpose.
constexpr std::array kWirePurposes = {v1::PURPOSE_SIGN, v1::PURPOSE_DECRYPT,
                                      v1::PURPOSE_BLIND_SIGN};

}  // namespace

v1::Key ToWire(const StoredKey& stored) {
  v1::Key key;
  key.set_name(stored.name);
  key.set_purpose(kWirePurposes[static_cast<size_t>(stored.policy.purpose)]);
  key.set_primary_version(stored.primary);
  const auto is_usable = [&](auto value) {
    return std::ranges::any_of(stored.versions,
                               [&](const StoredVersion& version) { return version.Allows(value); });
  };
  for (const Padding padding : stored.policy.paddings) {
    if (is_usable(padding)) key.add_paddings(ToWire(padding));
  }
  for (const Hash hash : stored.policy.hashes) {
    if (is_usable(hash)) key.add_hashes(ToWire(hash));
  }
  for (const StoredVersion& stored_version : stored.versions) {
    const PublicKey& public_key = stored_version.public_key();
    v1::KeyVersion& version = *key.add_versions();
    version.set_version(stored_version.version);
    version.set_state(stored_version.enabled ? v1::KEY_STATE_ENABLED : v1::KEY_STATE_DISABLED);
    version.set_modulus_bits(public_key.bits());
    version.set_public_key(AsText(ToSubjectPublicKeyInfo(public_key, stored_version.pss)));
    version.set_jwk(ToJwk(public_key));
    version.set_kid(stored_version.kid);
    for (const Bytes& der : stored_version.certificates) version.add_certificates(AsText(der));
    if (const auto only = stored_version.only_padding) version.set_only_padding(ToWire(*only));
    if (const auto only = stored_version.only_hash) version.set_only_hash(ToWire(*only));
    version.set_retired(stored_version.retired());
  }
  return key;
}

}  // namespace stampede
