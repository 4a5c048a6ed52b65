// The entry points that use keys. A session has one such operation at a time.

#include <optional>
#include <string_view>
#include <utility>

#include "client/pkcs11/library.h"

namespace stampede::pkcs11 {
namespace {

// Nothing for a null pointer with a size.
using Input = std::optional<std::string_view>;

Input InputOf(const CK_BYTE* data, CK_ULONG size) {
  if (data == nullptr && size > 0) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(data), size);
}

enum class Parts : uint8_t { kOne, kMany };

CK_RV Init(CK_SESSION_HANDLE handle, Verb verb, const CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key,
           Caller caller = Caller::current()) {
  const auto run = [&](Session& session) -> Outcome {
    if (mechanism == nullptr) {
      // Version 3 of the standard ends an operation in this way.
      if (!session.operation || session.operation->verb() != verb) return CKR_ARGUMENTS_BAD;
      session.operation.reset();
      return CKR_OK;
    }
    if (session.operation) return CKR_OPERATION_ACTIVE;
    const std::shared_ptr<const Object> object = Recall(key);
    if (object == nullptr) return CKR_KEY_HANDLE_INVALID;
    Operation operation;
    Outcome outcome = operation.Init(verb, *mechanism, *object);
    if (outcome.ok()) session.operation = std::move(operation);
    return outcome;
  };
  return InSession(handle, run, caller);
}

// Runs step(operation, agent). That ends the operation, unless it gives CKR_BUFFER_TOO_SMALL, or is
// OK and `goes_on`.
template <class Step>
CK_RV Advance(CK_SESSION_HANDLE handle, Verb verb, Parts parts, bool has_arguments, bool goes_on,
              Step step, Caller caller) {
  const auto run = [&](Session& session) -> Outcome {
    if (!session.operation || session.operation->verb() != verb)
      return CKR_OPERATION_NOT_INITIALIZED;
    if (parts == Parts::kOne && session.operation->has_parts()) return CKR_OPERATION_ACTIVE;
    Outcome outcome = has_arguments ? step(*session.operation, session.agent) : CKR_ARGUMENTS_BAD;
    if (outcome.code != CKR_BUFFER_TOO_SMALL && !(outcome.ok() && goes_on))
      session.operation.reset();
    return outcome;
  };
  return InSession(handle, run, caller);
}

CK_RV Update(CK_SESSION_HANDLE session, Verb verb, Input part, Caller caller = Caller::current()) {
  const auto step = [&](Operation& operation, AgentLink& agent) {
    return operation.Update(*part, agent);
  };
  return Advance(session, verb, Parts::kMany, part.has_value(), /*goes_on=*/true, step, caller);
}

CK_RV Finish(CK_SESSION_HANDLE session, Verb verb, Parts parts, Input input, CK_BYTE* output,
             CK_ULONG* size, Caller caller = Caller::current()) {
  const auto step = [&](Operation& operation, AgentLink& agent) {
    return operation.Finish(*input, output, *size, agent);
  };
  return Advance(session, verb, parts, input && size != nullptr, output == nullptr, step, caller);
}

CK_RV Verify(CK_SESSION_HANDLE session, Parts parts, Input input, Input signature,
             Caller caller = Caller::current()) {
  const auto step = [&](Operation& operation, AgentLink& agent) {
    return operation.Verify(*input, *signature, agent);
  };
  return Advance(session, Verb::kVerify, parts, input && signature, /*goes_on=*/false, step,
                 caller);
}

// Ends the operation, as any error does.
CK_RV RefuseParts(CK_SESSION_HANDLE session, Verb verb, Caller caller = Caller::current()) {
  const auto step = [](Operation& /*operation*/, AgentLink& /*agent*/) {
    return Outcome(CKR_FUNCTION_NOT_SUPPORTED, "RSA encrypts and decrypts in one part");
  };
  return Advance(session, verb, Parts::kMany, /*has_arguments=*/true, /*goes_on=*/false, step,
                 caller);
}

}  // namespace

extern "C" {

CK_RV C_SignInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return Init(session, Verb::kSign, mechanism, key);
}

CK_RV C_Sign(CK_SESSION_HANDLE session, CK_BYTE* input, CK_ULONG input_size, CK_BYTE* output,
             CK_ULONG* size) {
  return Finish(session, Verb::kSign, Parts::kOne, InputOf(input, input_size), output, size);
}

CK_RV C_SignUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size) {
  return Update(session, Verb::kSign, InputOf(part, size));
}

CK_RV C_SignFinal(CK_SESSION_HANDLE session, CK_BYTE* signature, CK_ULONG* size) {
  return Finish(session, Verb::kSign, Parts::kMany, "", signature, size);
}

CK_RV C_VerifyInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return Init(session, Verb::kVerify, mechanism, key);
}

CK_RV C_Verify(CK_SESSION_HANDLE session, CK_BYTE* input, CK_ULONG input_size, CK_BYTE* signature,
               CK_ULONG size) {
  return Verify(session, Parts::kOne, InputOf(input, input_size), InputOf(signature, size));
}

CK_RV C_VerifyUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size) {
  return Update(session, Verb::kVerify, InputOf(part, size));
}

CK_RV C_VerifyFinal(CK_SESSION_HANDLE session, CK_BYTE* signature, CK_ULONG size) {
  return Verify(session, Parts::kMany, "", InputOf(signature, size));
}

CK_RV C_EncryptInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return Init(session, Verb::kEncrypt, mechanism, key);
}

CK_RV C_Encrypt(CK_SESSION_HANDLE session, CK_BYTE* input, CK_ULONG input_size, CK_BYTE* output,
                CK_ULONG* size) {
  return Finish(session, Verb::kEncrypt, Parts::kOne, InputOf(input, input_size), output, size);
}

CK_RV C_DecryptInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return Init(session, Verb::kDecrypt, mechanism, key);
}

CK_RV C_Decrypt(CK_SESSION_HANDLE session, CK_BYTE* input, CK_ULONG input_size, CK_BYTE* output,
                CK_ULONG* size) {
  return Finish(session, Verb::kDecrypt, Parts::kOne, InputOf(input, input_size), output, size);
}

CK_RV C_EncryptUpdate(CK_SESSION_HANDLE session, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*) {
  return RefuseParts(session, Verb::kEncrypt);
}

CK_RV C_EncryptFinal(CK_SESSION_HANDLE session, CK_BYTE*, CK_ULONG*) {
  return RefuseParts(session, Verb::kEncrypt);
}

CK_RV C_DecryptUpdate(CK_SESSION_HANDLE session, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*) {
  return RefuseParts(session, Verb::kDecrypt);
}

CK_RV C_DecryptFinal(CK_SESSION_HANDLE session, CK_BYTE*, CK_ULONG*) {
  return RefuseParts(session, Verb::kDecrypt);
}

}  // extern "C"
}  // namespace stampede::pkcs11
