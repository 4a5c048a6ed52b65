#include "client/agent/token_service.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "client/files.h"
#include "client/wire.h"

namespace stampede::agent {
namespace {

using namespace std::chrono_literals;
using pkcs11::Verb;

// Ten lines a second at most, so that a program in a loop cannot fill a disk.
void LogRefusal(const ModuleLink& link, std::string_view what) {
  constexpr int kLinesInASecond = 10;
  static std::atomic<int64_t> second = 0;
  static std::atomic<int> lines = 0;
  if (const int64_t now = Clock().Now().time_since_epoch() / 1s; second.exchange(now) != now)
    lines = 0;
  LOG_IF(WARNING, ++lines <= kLinesInASecond)
      << "Refused process " << link.pid() << ": " << Printable(what);
}

Operation OperationOf(Verb verb) {
  constexpr std::array kByVerb = {Operation::kSign, Operation::kVerify, Operation::kEncrypt,
                                  Operation::kDecrypt};
  return verb < Verb::kHashPart ? kByVerb[static_cast<size_t>(verb)] : Operation::kOther;
}

// Unless the module hangs up first.
void RunOn(BackgroundPool& pool, const std::shared_ptr<ModuleLink>& link,
           absl::AnyInvocable<void()> task) {
  pool.Post(link->pid(), [link, task = std::move(task)]() mutable {
    if (!link->hangup().stop_requested()) task();
    return false;
  });
}

std::shared_ptr<const v1::EncryptRequest> WipedAtItsEnd(v1::EncryptRequest request) {
  return {new v1::EncryptRequest(std::move(request)), [](v1::EncryptRequest* done) {
            WipeString(*done->mutable_plaintext());
            delete done;
          }};
}

}  // namespace

void TokenService::Serve(const std::shared_ptr<ModuleLink>& link, const pkcs11::Request& request) {
  if (request.verb == Verb::kNote) return LogRefusal(*link, request.input);
  // Short of the module's own, so that it hears the outcome.
  const absl::Duration timeout = std::min(absl::Milliseconds(request.timeout_ms) * 0.9,
                                          client_.connection().endpoint().options().timeout);
  if (request.verb == Verb::kFind) {
    return RunOn(searches_, link,
                 [=, this, wanted = request.wanted] { Find(*link, wanted, timeout); });
  }

  const auto answer = [this, link, verb = request.verb, start = Clock().Now()](Result result) {
    Answer(*link, verb, start, std::move(result));
  };
  absl::StatusOr<ApiRequest> translated = Translate(request, link->hash());
  if (!translated.ok()) return answer(translated.status());
  if (const auto* sign = std::get_if<v1::SignRequest>(&*translated)) {
    client_.Sign(*sign, answer, {timeout, link->hangup()});
  } else if (const auto* decrypt = std::get_if<v1::DecryptRequest>(&*translated)) {
    client_.Decrypt(*decrypt, answer, {timeout, link->hangup()});
  } else if (const auto* verify = std::get_if<v1::VerifyRequest>(&*translated)) {
    RunOn(public_operations_, link, [=, this, verify = *verify, kid = request.key.kid] {
      answer(Verify(verify, kid, timeout));
    });
  } else if (auto* encrypt = std::get_if<v1::EncryptRequest>(&*translated)) {
    RunOn(public_operations_, link, [=, this, encrypt = WipedAtItsEnd(std::move(*encrypt))] {
      answer(client_.Encrypt(*encrypt, timeout));
    });
  } else {
    link->Answer({});
  }
}

void TokenService::Find(ModuleLink& link, const std::vector<pkcs11::Attribute>& wanted,
                        absl::Duration timeout) {
  const Time start = Clock().Now();
  const auto objects = Objects(timeout / 2);
  if (!objects.ok()) return Answer(link, Verb::kFind, start, objects.status());
  link.Answer({.objects = (*objects)->Find(wanted)}, absl::ToChronoNanoseconds(timeout));
  metrics_.Record(Protocol::kPkcs11, Operation::kOther, absl::OkStatus(), start);
}

absl::StatusOr<std::shared_ptr<const TokenObjects>> TokenService::Objects(absl::Duration timeout) {
  const std::lock_guard lock(mutex_);
  if (Clock().Now() < objects_expiry_) return objects_;
  absl::StatusOr<std::vector<v1::Key>> keys = client_.connection().ListKeys(timeout);
  Duration lifetime = 1s;
  if (keys.ok()) {
    lifetime += 1ms * std::ssize(*keys);
    objects_ = std::make_shared<const TokenObjects>(*std::move(keys));
  } else if (!objects_.ok() || !IsTransient(keys.status())) {
    objects_ = keys.status();
    lifetime = 100ms;  // Enough for the searches that waited for this one.
  }
  objects_expiry_ = Clock().Now() + lifetime;
  return objects_;
}

Result TokenService::Verify(const v1::VerifyRequest& request, const std::string& kid,
                            absl::Duration timeout) {
  const auto key = client_.keys().Get(request.key(), request.key_version(),
                                      {.takes_expired = false, .timeout = timeout});
  const auto version = key.ok() ? FindVersion(**key, request.key_version()) : key.status();
  if (!version.ok()) return version.status();
  if ((*version)->kid() == kid) return client_.Verify(request, timeout);
  return ErrorWithReason(absl::StatusCode::kFailedPrecondition, "KID_MISMATCH",
                         absl::StrCat("key ", request.key(), " has been replaced"));
}

void TokenService::Answer(ModuleLink& link, Verb verb, Time start, Result result) {
  const absl::Status& status = result.status();
  metrics_.Record(Protocol::kPkcs11, OperationOf(verb), status, start);
  if (!status.ok()) {
    LogRefusal(link, status.message());
    return link.Answer({.code = verb == Verb::kFind ? CKR_DEVICE_ERROR : CodeOf(status)});
  }
  link.Answer({.output = result->bytes});
  WipeString(result->bytes);
}

}  // namespace stampede::agent
