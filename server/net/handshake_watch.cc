#include "server/net/handshake_watch.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "server/net/connections.h"

namespace stampede {
namespace {

constexpr std::chrono::milliseconds kLookInterval(1);
constexpr int kLooks = 1000;

// OpenSSL's hooks belong to the process, and cannot be taken back.
struct Hooks {
  std::mutex mutex;
  std::condition_variable claimed;
  std::optional<std::string> next_peer;
  HandshakeWatch::OnFailure on_failure;
  int session_index = -1;
};

Hooks& hooks() {
  static absl::NoDestructor<Hooks> instance;
  return *instance;
}

// What one session has shown. gRPC uses a session on one thread at a time.
struct Handshake {
  std::string peer;
  bool begun = false, finished = false;
  std::string cause;
};

std::string WhyRefused(const SSL* session, const char* alert) {
  if (const int64_t verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    return absl::StrCat("its certificate was refused: ", X509_verify_cert_error_string(verdict));
  }
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason == nullptr ? alert : reason;
}

void OnMessage(int sent, int /*version*/, int type, const void* message, size_t size, SSL* session,
               void* /*argument*/) {
  auto* handshake = static_cast<Handshake*>(SSL_get_ex_data(session, hooks().session_index));
  if (handshake == nullptr || SSL_is_init_finished(session)) {
    return SSL_set_msg_callback(session, nullptr);
  }
  if (size < 2 || !handshake->cause.empty()) return;
  const auto* bytes = static_cast<const uint8_t*>(message);
  if (type == SSL3_RT_HEADER && !std::exchange(handshake->begun, true)) {
    if (!sent && bytes[0] != SSL3_RT_HANDSHAKE) handshake->cause = "it does not speak TLS";
  } else if (type == SSL3_RT_HANDSHAKE && !sent && bytes[0] == SSL3_MT_FINISHED) {
    handshake->finished = true;  // Unless an alert follows.
  } else if (type == SSL3_RT_ALERT && bytes[0] == SSL3_AL_FATAL) {
    const char* alert = SSL_alert_desc_string_long(bytes[1]);
    handshake->cause =
        sent ? WhyRefused(session, alert) : absl::StrCat("it sent the alert \"", alert, "\"");
  }
}

void OnNewContext(void* context, void* /*data*/, CRYPTO_EX_DATA* /*all*/, int /*index*/,
                  int64_t /*number*/, void* /*argument*/) {
  SSL_CTX_set_msg_callback(static_cast<SSL_CTX*>(context), OnMessage);
}

void OnNewSession(void* /*session*/, void* /*data*/, CRYPTO_EX_DATA* all, int index,
                  int64_t /*number*/, void* /*argument*/) {
  const std::lock_guard lock(hooks().mutex);
  std::string peer = std::exchange(hooks().next_peer, std::nullopt).value_or("");
  CRYPTO_set_ex_data(all, index, new Handshake{.peer = std::move(peer)});
  hooks().claimed.notify_all();
}

void OnSessionEnd(void* /*session*/, void* data, CRYPTO_EX_DATA* /*all*/, int /*index*/,
                  int64_t /*number*/, void* /*argument*/) {
  const std::unique_ptr<Handshake> handshake(static_cast<Handshake*>(data));
  if (handshake == nullptr) return;
  if (handshake->begun && !handshake->finished && handshake->cause.empty()) {
    handshake->cause = "it hung up or stalled, and may not trust the server's certificate";
  }
  const std::lock_guard lock(hooks().mutex);
  if (handshake->cause.empty() || !hooks().on_failure) return;
  hooks().on_failure(handshake->peer.empty() ? "a peer with no address" : handshake->peer,
                     handshake->cause);
}

}  // namespace

HandshakeWatch::HandshakeWatch(OnFailure on_failure) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    hooks().session_index = SSL_get_ex_new_index(0, nullptr, OnNewSession, nullptr, OnSessionEnd);
    SSL_CTX_get_ex_new_index(0, nullptr, OnNewContext, nullptr, nullptr);
  });
  const std::lock_guard lock(hooks().mutex);
  hooks().on_failure = std::move(on_failure);
}

HandshakeWatch::~HandshakeWatch() {
  const std::lock_guard lock(hooks().mutex);
  hooks().on_failure = nullptr;
}

void HandshakeWatch::Introduce(int descriptor, absl::FunctionRef<void()> hand_over) {
  const ino_t socket = SocketAt(descriptor);
  const std::lock_guard turn(turn_);
  std::unique_lock lock(hooks().mutex);
  hooks().next_peer = PeerOf(descriptor);
  lock.unlock();
  hand_over();
  lock.lock();
  for (int look = 0; look < kLooks && hooks().next_peer && SocketAt(descriptor) == socket; ++look) {
    hooks().claimed.wait_for(lock, kLookInterval);
  }
  hooks().next_peer.reset();
}

}  // namespace stampede
