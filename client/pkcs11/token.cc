// The entry points of the library, its one slot and its sessions. None of them needs the agent.

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/pkcs11/library.h"
#include "client/pkcs11/mechanisms.h"
#include "proto/version.h"

namespace stampede::pkcs11 {
namespace {

constexpr CK_ULONG kLeastBits = 2047, kMostBits = 8192, kLongestPin = 255;

void SetText(std::span<CK_UTF8CHAR> field, std::string_view text) {
  std::ranges::fill(field, ' ');
  std::ranges::copy(text, field.begin());
}

Outcome GiveList(const std::vector<CK_ULONG>& all, CK_ULONG* list, CK_ULONG* count) {
  if (count == nullptr) return CKR_ARGUMENTS_BAD;
  const bool fits = list != nullptr && *count >= all.size();
  if (fits) std::ranges::copy(all, list);
  *count = all.size();
  return fits || list == nullptr ? CKR_OK : CKR_BUFFER_TOO_SMALL;
}

}  // namespace

extern "C" {

CK_RV C_Initialize(void* arguments) {
  return Guarded([&]() -> Outcome {
    if (const auto* given = static_cast<const CK_C_INITIALIZE_ARGS*>(arguments)) {
      const int functions = (given->CreateMutex != nullptr) + (given->DestroyMutex != nullptr) +
                            (given->LockMutex != nullptr) + (given->UnlockMutex != nullptr);
      if (given->pReserved != nullptr || functions % 4 != 0) return CKR_ARGUMENTS_BAD;
      if (functions > 0 && (given->flags & CKF_OS_LOCKING_OK) == 0) return CKR_CANT_LOCK;
    }
    return Initialize();
  });
}

CK_RV C_Finalize(void* reserved) {
  return InLibrary([&] {
    if (reserved != nullptr) return CKR_ARGUMENTS_BAD;
    Finalize();
    return CKR_OK;
  });
}

CK_RV C_GetInfo(CK_INFO* info) {
  return InLibrary([&] {
    if (info == nullptr) return CKR_ARGUMENTS_BAD;
    *info = {.cryptokiVersion = kStandard, .libraryVersion = {1, 0}};
    SetText(info->manufacturerID, "Stampede");
    SetText(info->libraryDescription, "Stampede " + std::string(kVersion));
    return CKR_OK;
  });
}

CK_RV C_GetSlotList(CK_BBOOL /*with_token*/, CK_SLOT_ID* slots, CK_ULONG* count) {
  return InLibrary([&] { return GiveList({kSlot}, slots, count); });
}

CK_RV C_GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO* info) {
  return InSlot(slot, [&] {
    if (info == nullptr) return CKR_ARGUMENTS_BAD;
    *info = {.flags = CKF_TOKEN_PRESENT | CKF_HW_SLOT};
    SetText(info->slotDescription, "Stampede agent");
    SetText(info->manufacturerID, "Stampede");
    return CKR_OK;
  });
}

CK_RV C_GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO* info) {
  return InSlot(slot, [&] {
    if (info == nullptr) return CKR_ARGUMENTS_BAD;
    *info = {.flags = CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED | CKF_WRITE_PROTECTED,
             .ulMaxSessionCount = CK_EFFECTIVELY_INFINITE,
             .ulSessionCount = CountSessions(),
             .ulMaxRwSessionCount = CK_EFFECTIVELY_INFINITE,
             .ulRwSessionCount = CK_UNAVAILABLE_INFORMATION,
             .ulMaxPinLen = kLongestPin,
             .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
             .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
             .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
             .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION};
    SetText(info->label, "stampede");
    SetText(info->manufacturerID, "Stampede");
    SetText(info->model, "agent");
    SetText(info->serialNumber, "1");
    SetText(info->utcTime, "");
    return CKR_OK;
  });
}

CK_RV C_GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE* mechanisms, CK_ULONG* count) {
  return InSlot(slot, [&] {
    std::vector<CK_MECHANISM_TYPE> all = {CKM_RSA_PKCS, CKM_RSA_PKCS_PSS, CKM_RSA_PKCS_OAEP};
    for (const HashNames& hash : kHashes) all.insert(all.end(), {hash.pkcs1v15, hash.pss});
    return GiveList(all, mechanisms, count);
  });
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE mechanism, CK_MECHANISM_INFO* info) {
  return InSlot(slot, [&] {
    if (info == nullptr) return CKR_ARGUMENTS_BAD;
    if (UsesOf(mechanism) == 0) {
      // Java asks after a digest before it signs with PSS, though it never uses the token's.
      *info = {};
      return HashWith(&HashNames::digest, mechanism) == kNoHash ? CKR_MECHANISM_INVALID : CKR_OK;
    }
    *info = {kLeastBits, kMostBits, UsesOf(mechanism) | CKF_HW};
    return CKR_OK;
  });
}

CK_RV C_OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void* /*application*/, CK_NOTIFY /*notify*/,
                    CK_SESSION_HANDLE* session) {
  return InSlot(slot, [&]() -> Outcome {
    if (session == nullptr) return CKR_ARGUMENTS_BAD;
    if ((flags & CKF_SERIAL_SESSION) == 0) return CKR_SESSION_PARALLEL_NOT_SUPPORTED;
    // Many programs ask to write whether or not they will, so it is the write that is refused.
    *session = OpenSession((flags & CKF_RW_SESSION) != 0);
    return CKR_OK;
  });
}

CK_RV C_CloseSession(CK_SESSION_HANDLE session) {
  return InLibrary([&] { return CloseSession(session) ? CKR_OK : CKR_SESSION_HANDLE_INVALID; });
}

CK_RV C_CloseAllSessions(CK_SLOT_ID slot) {
  return InSlot(slot, [] {
    CloseAllSessions();
    return CKR_OK;
  });
}

CK_RV C_GetSessionInfo(CK_SESSION_HANDLE handle, CK_SESSION_INFO* info) {
  return InSession(handle, [&](Session& session) {
    if (info == nullptr) return CKR_ARGUMENTS_BAD;
    if (session.read_write) {
      *info = {kSlot, IsLoggedIn() ? CKS_RW_USER_FUNCTIONS : CKS_RW_PUBLIC_SESSION,
               CKF_SERIAL_SESSION | CKF_RW_SESSION};
    } else {
      *info = {kSlot, IsLoggedIn() ? CKS_RO_USER_FUNCTIONS : CKS_RO_PUBLIC_SESSION,
               CKF_SERIAL_SESSION};
    }
    return CKR_OK;
  });
}

// The agent's socket decides who may call. Programs that insist on a PIN may give any.
CK_RV C_Login(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_UTF8CHAR* /*pin*/,
              CK_ULONG /*size*/) {
  return InSession(session, [&](Session& /*session*/) {
    if (user == CKU_CONTEXT_SPECIFIC) return CKR_OPERATION_NOT_INITIALIZED;
    if (user != CKU_USER) return CKR_USER_TYPE_INVALID;
    return SetLoggedIn(true) ? CKR_USER_ALREADY_LOGGED_IN : CKR_OK;
  });
}

CK_RV C_Logout(CK_SESSION_HANDLE session) {
  return InSession(session, [](Session& /*session*/) {
    return SetLoggedIn(false) ? CKR_OK : CKR_USER_NOT_LOGGED_IN;
  });
}

}  // extern "C"
}  // namespace stampede::pkcs11
