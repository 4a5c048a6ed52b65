// The entry points of all that the token does not do.

#include "client/pkcs11/library.h"

namespace stampede::pkcs11 {
namespace {

Outcome Unsupported() {
  return {CKR_FUNCTION_NOT_SUPPORTED,
          "the token only signs, verifies, encrypts and decrypts with RSA"};
}

Outcome NoGenerator() { return {CKR_RANDOM_NO_RNG, "the token gives no random numbers"}; }

}  // namespace

// The types are those of the parameters after the session.
#define REFUSE(function, outcome, ...)                                       \
  CK_RV function(CK_SESSION_HANDLE session __VA_OPT__(, ) __VA_ARGS__) {     \
    return InSession(session, [](Session& /*session*/) { return outcome; }); \
  }

extern "C" {

CK_RV C_InitToken(CK_SLOT_ID slot, CK_BYTE* /*pin*/, CK_ULONG /*size*/, CK_BYTE* /*label*/) {
  return InSlot(slot, ReadOnly);
}

CK_RV C_WaitForSlotEvent(CK_FLAGS flags, CK_SLOT_ID* /*slot*/, void* /*reserved*/) {
  return InLibrary([&] { return (flags & CKF_DONT_BLOCK) != 0 ? CKR_NO_EVENT : Unsupported(); });
}

REFUSE(C_InitPIN, ReadOnly(), CK_BYTE*, CK_ULONG)
REFUSE(C_SetPIN, ReadOnly(), CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG)
REFUSE(C_CreateObject, ReadOnly(), CK_ATTRIBUTE*, CK_ULONG, CK_OBJECT_HANDLE*)
REFUSE(C_CopyObject, ReadOnly(), CK_OBJECT_HANDLE, CK_ATTRIBUTE*, CK_ULONG, CK_OBJECT_HANDLE*)
REFUSE(C_DestroyObject, ReadOnly(), CK_OBJECT_HANDLE)
REFUSE(C_SetAttributeValue, ReadOnly(), CK_OBJECT_HANDLE, CK_ATTRIBUTE*, CK_ULONG)
REFUSE(C_GenerateKey, ReadOnly(), CK_MECHANISM*, CK_ATTRIBUTE*, CK_ULONG, CK_OBJECT_HANDLE*)
REFUSE(C_GenerateKeyPair, ReadOnly(), CK_MECHANISM*, CK_ATTRIBUTE*, CK_ULONG, CK_ATTRIBUTE*,
       CK_ULONG, CK_OBJECT_HANDLE*, CK_OBJECT_HANDLE*)

REFUSE(C_GetOperationState, Unsupported(), CK_BYTE*, CK_ULONG*)
REFUSE(C_SetOperationState, Unsupported(), CK_BYTE*, CK_ULONG, CK_OBJECT_HANDLE, CK_OBJECT_HANDLE)
REFUSE(C_DigestInit, Unsupported(), CK_MECHANISM*)
REFUSE(C_Digest, Unsupported(), CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*)
REFUSE(C_DigestUpdate, Unsupported(), CK_BYTE*, CK_ULONG)
REFUSE(C_DigestKey, Unsupported(), CK_OBJECT_HANDLE)
REFUSE(C_DigestFinal, Unsupported(), CK_BYTE*, CK_ULONG*)
REFUSE(C_SignRecoverInit, Unsupported(), CK_MECHANISM*, CK_OBJECT_HANDLE)
REFUSE(C_SignRecover, Unsupported(), CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*)
REFUSE(C_VerifyRecoverInit, Unsupported(), CK_MECHANISM*, CK_OBJECT_HANDLE)
REFUSE(C_VerifyRecover, Unsupported(), CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*)
REFUSE(C_DigestEncryptUpdate, Unsupported(), CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*)
REFUSE(C_DecryptDigestUpdate, Unsupported(), CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*)
REFUSE(C_SignEncryptUpdate, Unsupported(), CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*)
REFUSE(C_DecryptVerifyUpdate, Unsupported(), CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*)
REFUSE(C_WrapKey, Unsupported(), CK_MECHANISM*, CK_OBJECT_HANDLE, CK_OBJECT_HANDLE, CK_BYTE*,
       CK_ULONG*)
REFUSE(C_UnwrapKey, Unsupported(), CK_MECHANISM*, CK_OBJECT_HANDLE, CK_BYTE*, CK_ULONG,
       CK_ATTRIBUTE*, CK_ULONG, CK_OBJECT_HANDLE*)
REFUSE(C_DeriveKey, Unsupported(), CK_MECHANISM*, CK_OBJECT_HANDLE, CK_ATTRIBUTE*, CK_ULONG,
       CK_OBJECT_HANDLE*)

REFUSE(C_SeedRandom, NoGenerator(), CK_BYTE*, CK_ULONG)
REFUSE(C_GenerateRandom, NoGenerator(), CK_BYTE*, CK_ULONG)
REFUSE(C_GetFunctionStatus, CKR_FUNCTION_NOT_PARALLEL)
REFUSE(C_CancelFunction, CKR_FUNCTION_NOT_PARALLEL)

}  // extern "C"
}  // namespace stampede::pkcs11
