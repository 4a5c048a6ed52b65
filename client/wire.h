#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "client/errors.h"
#include "rsa/hash.h"
#include "rsa/padding.h"
#include "rsa/purpose.h"
#include "stampede/v1/signer.pb.h"

// Small conveniences for filling and reading the API's messages.

namespace stampede {

inline v1::Hash ToProto(Hash hash) {
  constexpr std::array<v1::Hash, kAllHashes.size()> kValues = {
      v1::HASH_SHA1, v1::HASH_SHA224, v1::HASH_SHA256, v1::HASH_SHA384, v1::HASH_SHA512};
  return kValues[static_cast<size_t>(hash)];
}

inline v1::Padding ToProto(Padding padding) {
  constexpr std::array<v1::Padding, kAllPaddings.size()> kValues = {
      v1::PADDING_PKCS1_V15, v1::PADDING_PSS, v1::PADDING_OAEP};
  return kValues[static_cast<size_t>(padding)];
}

inline v1::Purpose ToProto(Purpose purpose) {
  constexpr std::array<v1::Purpose, kAllPurposes.size()> kValues = {
      v1::PURPOSE_SIGN, v1::PURPOSE_DECRYPT, v1::PURPOSE_BLIND_SIGN};
  return kValues[static_cast<size_t>(purpose)];
}

// A short string that was moved leaves its bytes behind, so this wipes its whole capacity.
inline void WipeString(std::string& secret) {
  secret.resize(secret.capacity());
  Wipe(secret.data(), secret.size());
}

// The one of `all`, such as kAllHashes, that has this number.
template <class All>
std::optional<typename All::value_type> FromProto(const All& all, int number) {
  for (const auto value : all) {
    if (ToProto(value) == number) return value;
  }
  return std::nullopt;
}

inline bool Allows(const v1::Key& key, const v1::KeyVersion& version, Padding padding) {
  const v1::Padding only = version.only_padding();
  return std::ranges::count(key.paddings(), ToProto(padding)) > 0 &&
         (only == v1::PADDING_UNSPECIFIED || only == ToProto(padding));
}

inline bool Allows(const v1::Key& key, const v1::KeyVersion& version, Hash hash) {
  const v1::Hash only = version.only_hash();
  return std::ranges::count(key.hashes(), ToProto(hash)) > 0 &&
         (only == v1::HASH_UNSPECIFIED || only == ToProto(hash));
}

// Version 0 means the primary. The result points into `key`.
inline absl::StatusOr<const v1::KeyVersion*> FindVersion(const v1::Key& key, uint32_t version) {
  if (version == 0) version = key.primary_version();
  for (const v1::KeyVersion& candidate : key.versions()) {
    if (candidate.version() == version) return &candidate;
  }
  return ErrorWithReason(absl::StatusCode::kNotFound, "VERSION_NOT_FOUND",
                         absl::StrCat("key ", key.name(), " has no version ", version));
}

}  // namespace stampede
