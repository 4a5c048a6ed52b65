// The entry points that find objects and read their attributes.

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "client/pkcs11/library.h"

namespace stampede::pkcs11 {
namespace {

constexpr std::array<CK_ATTRIBUTE_TYPE, 6> kSecrets = {CKA_PRIVATE_EXPONENT, CKA_PRIME_1,
                                                       CKA_PRIME_2,          CKA_EXPONENT_1,
                                                       CKA_EXPONENT_2,       CKA_COEFFICIENT};

CK_RV Give(const Object& object, CK_ATTRIBUTE& wanted) {
  const CK_ULONG room = std::exchange(wanted.ulValueLen, CK_UNAVAILABLE_INFORMATION);
  const auto found = std::ranges::find(object.attributes, wanted.type, &Attribute::type);
  if (found == object.attributes.end()) {
    const bool is_secret = std::ranges::count(kSecrets, wanted.type) > 0 &&
                           ValueOf(object.attributes, CKA_CLASS) == BytesOf(CKO_PRIVATE_KEY);
    return is_secret ? CKR_ATTRIBUTE_SENSITIVE : CKR_ATTRIBUTE_TYPE_INVALID;
  }
  if (wanted.pValue != nullptr) {
    if (room < found->value.size()) return CKR_BUFFER_TOO_SMALL;
    found->value.copy(static_cast<char*>(wanted.pValue), found->value.size());
  }
  wanted.ulValueLen = found->value.size();
  return CKR_OK;
}

}  // namespace

extern "C" {

CK_RV C_FindObjectsInit(CK_SESSION_HANDLE handle, CK_ATTRIBUTE* wanted, CK_ULONG count) {
  return InSession(handle, [&](Session& session) {
    if (wanted == nullptr && count > 0) return CKR_ARGUMENTS_BAD;
    if (session.found) return CKR_OPERATION_ACTIVE;
    Request request = {.verb = Verb::kFind};
    size_t size = 0;
    for (const CK_ATTRIBUTE& one : std::span(wanted, count)) {
      size += sizeof(one) + std::min(one.ulValueLen, kMaxPartSize);
      if ((one.pValue == nullptr && one.ulValueLen > 0) || size > kMaxPartSize) {
        return CKR_ATTRIBUTE_VALUE_INVALID;
      }
      const std::string_view value(static_cast<const char*>(one.pValue), one.ulValueLen);
      request.wanted.push_back({one.type, std::string(value)});
    }
    Buffer received;
    Reply reply = session.agent.Call(std::move(request), received);
    if (reply.code != CKR_OK) return reply.code;
    auto& found = session.found.emplace();
    for (Object& object : reply.objects) found.push_back(Remember(std::move(object)));
    return CKR_OK;
  });
}

CK_RV C_FindObjects(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE* objects, CK_ULONG most,
                    CK_ULONG* count) {
  return InSession(handle, [&](Session& session) {
    if (count == nullptr || (objects == nullptr && most > 0)) return CKR_ARGUMENTS_BAD;
    if (!session.found) return CKR_OPERATION_NOT_INITIALIZED;
    for (*count = 0; *count < most && !session.found->empty(); session.found->pop_front()) {
      objects[(*count)++] = session.found->front();
    }
    return CKR_OK;
  });
}

CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE handle) {
  return InSession(handle, [](Session& session) {
    return std::exchange(session.found, std::nullopt) ? CKR_OK : CKR_OPERATION_NOT_INITIALIZED;
  });
}

CK_RV C_GetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE handle, CK_ATTRIBUTE* wanted,
                          CK_ULONG count) {
  return InSession(session, [&](Session& /*session*/) {
    if (wanted == nullptr && count > 0) return CKR_ARGUMENTS_BAD;
    const std::shared_ptr<const Object> object = Recall(handle);
    if (object == nullptr) return CKR_OBJECT_HANDLE_INVALID;
    CK_RV last_fault = CKR_OK;
    for (CK_ATTRIBUTE& one : std::span(wanted, count)) {
      if (const CK_RV code = Give(*object, one); code != CKR_OK) last_fault = code;
    }
    return last_fault;
  });
}

CK_RV C_GetObjectSize(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ULONG* size) {
  return InSession(session, [&](Session& /*session*/) {
    if (size == nullptr) return CKR_ARGUMENTS_BAD;
    *size = CK_UNAVAILABLE_INFORMATION;
    return Recall(object) == nullptr ? CKR_OBJECT_HANDLE_INVALID : CKR_OK;
  });
}

}  // extern "C"
}  // namespace stampede::pkcs11
