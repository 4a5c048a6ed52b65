#include "server/core/authorizer.h"

#include "keystore/file_name.h"
#include "server/core/errors.h"

namespace stampede {

absl::Status Authorizer::Check(std::string_view name) {
  if (name.empty()) return Error(reason::kInvalidKeyName, "key is required");
  if (name.size() > kMaxKeyNameSize) {
    return Error(reason::kInvalidKeyName, "key has ", name.size(), " bytes; the limit is ",
                 kMaxKeyNameSize);
  }
  if (name == last_allowed_ || grants_.Allows(permission_, name)) {
    last_allowed_ = name;
    return absl::OkStatus();
  }
  if (denials_.items++ == 0) denials_.first_key = name;
  return Error(reason::kDenied, "no rule grants ", Quoted(grants_.identity()), " the operation ",
               PermissionName(permission_), " on key ", Quoted(name));
}

}  // namespace stampede
