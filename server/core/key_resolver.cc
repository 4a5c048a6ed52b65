#include "server/core/key_resolver.h"

#include "server/core/errors.h"

namespace stampede {

absl::Status KeyResolver::Resolve(const KeyChoice& choice, ResolvedKey& key) {
  if (last_.version != nullptr && choice.key == last_choice_.key &&
      choice.key_version == last_choice_.key_version) {
    key = last_;
  } else {
    if (absl::Status status = LookUp(choice.key, choice.key_version, key); !status.ok())
      return status;
    last_ = key;
    last_choice_ = choice;
  }
  if (!choice.kid.empty() && choice.kid != last_.version->kid) {
    return Error(reason::kKidMismatch, "kid ", Quoted(choice.kid), " is not that of version ",
                 last_.version->version, " of key ", Quoted(last_.stored->name));
  }
  return absl::OkStatus();
}

absl::Status KeyResolver::LookUp(std::string_view name, uint32_t number,
                                 ResolvedKey& resolved) const {
  if (const ResolvedKey* usual = is_public_ ? nullptr : keys_.UseDefault(name, number, purpose_)) {
    resolved = *usual;
    __builtin_prefetch(resolved.handle);  // For Job::Add, once every item has been checked.
    return absl::OkStatus();
  }

  const absl::StatusOr<const StoredKey*> found = keys_.Find(name);
  if (!found.ok()) return found.status();
  const StoredKey& key = **found;
  resolved.stored = &key;
  if (key.policy.purpose != purpose_) {
    return Error(reason::kWrongPurpose, "key ", Quoted(name), " has the purpose ",
                 PurposeName(key.policy.purpose), ", not ", PurposeName(purpose_));
  }
  if (number == 0 && !is_public_ && RequiresVersion(key)) {
    return Error(reason::kVersionRequired, "key_version is required, since key ", Quoted(name),
                 " has several enabled versions");
  }
  const uint32_t wanted = number == 0 ? key.primary : number;
  const StoredVersion* version = key.FindVersion(wanted);
  // A disabled primary's file may be gone.
  if (version == nullptr ? number == 0 && key.policy.Disables(wanted) : !version->enabled) {
    return Error(reason::kVersionDisabled, "key_version ", wanted, " of key ", Quoted(name),
                 " is disabled");
  }
  if (version == nullptr) {
    return Error(reason::kVersionNotFound, "key ", Quoted(name), " has no key_version ", wanted);
  }
  // The reason is the one on which clients look for a new primary.
  if (!is_public_ && version->retired()) {
    return Error(reason::kVersionDisabled, "key_version ", wanted, " of key ", Quoted(name),
                 " is retired, and only verifies");
  }
  if (!is_public_ && !version->claim->Use()) {
    return Error(reason::kWrongPurpose, "key ", Quoted(name), " has just taken another purpose");
  }
  resolved = ResolvedKey::Of(key, *version, keys_.handle(key, *version));
  return absl::OkStatus();
}

}  // namespace stampede
