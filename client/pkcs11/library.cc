#include "client/pkcs11/library.h"

#include <pthread.h>

#include <atomic>
#include <map>
#include <new>
#include <string>
#include <unordered_map>
#include <utility>

namespace stampede::pkcs11 {
namespace {

enum class Life : uint8_t { kFinalized, kInitialized, kInherited };

struct State {
  std::atomic<Life> life = Life::kFinalized;
  std::atomic<bool> logged_in = false;

  std::mutex mutex;  // Guards the rest. Comes before AgentLink's, and is never held over a wait.
  CK_ULONG last_handle = 0;  // Of a session or an object, so that none is ever given twice.
  std::unordered_map<CK_SESSION_HANDLE, std::shared_ptr<Session>> sessions;
  std::unordered_map<CK_OBJECT_HANDLE, std::shared_ptr<const Object>> objects;
  std::map<std::string, CK_OBJECT_HANDLE> handles;  // By what tells objects apart.
};

// Never destroyed, since other threads may still call while the host exits.
State& state = *new State;

void BeforeFork() {
  state.mutex.lock();
  AgentLink::BeforeFork();
}

void InParent() {
  AgentLink::AfterFork(/*in_child=*/false);
  state.mutex.unlock();
}

void InChild() {
  AgentLink::AfterFork(/*in_child=*/true);
  for (const auto& [handle, session] : state.sessions) {
    if (session->mutex.try_lock()) {
      session->mutex.unlock();
    } else {
      std::construct_at(session.get());  // Its thread is gone, and left it half changed.
    }
  }
  if (state.life == Life::kInitialized) state.life = Life::kInherited;
  state.mutex.unlock();
}

std::shared_ptr<Session> FindSession(CK_SESSION_HANDLE handle) {
  const std::lock_guard lock(state.mutex);
  const auto found = state.sessions.find(handle);
  return found == state.sessions.end() ? nullptr : found->second;
}

// pthread_cancel would unwind through the module's own runtime, which aborts. So it waits.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

// From a signature such as "CK_RV C_Sign(CK_SESSION_HANDLE, ...)".
std::string NameOf(const Caller& caller) {
  std::string_view name = caller.function_name();
  name = name.substr(0, name.find('('));
  return std::string(name.substr(name.find_last_of(" :") + 1));
}

}  // namespace

Outcome Initialize() {
  [[maybe_unused]] static const int kOnce = pthread_atfork(BeforeFork, InParent, InChild);
  if (state.life == Life::kInitialized) return CKR_CRYPTOKI_ALREADY_INITIALIZED;
  if (!AgentLink::Configure()) {
    return {CKR_ARGUMENTS_BAD,
            "STAMPEDE_AGENT must be unix:PATH, and STAMPEDE_AGENT_TIMEOUT_MS from 1 to 3600000"};
  }
  const Life before = state.life.exchange(Life::kInitialized);
  if (before == Life::kInherited) CloseAllSessions();
  return before == Life::kInitialized ? CKR_CRYPTOKI_ALREADY_INITIALIZED : CKR_OK;
}

void Finalize() {
  state.life = Life::kFinalized;
  CloseAllSessions();
  const std::lock_guard lock(state.mutex);
  state.objects.clear();
  state.handles.clear();
}

CK_SESSION_HANDLE OpenSession(bool read_write) {
  auto session = std::make_shared<Session>();
  session->read_write = read_write;
  const std::lock_guard lock(state.mutex);
  state.sessions.emplace(++state.last_handle, std::move(session));
  return state.last_handle;
}

bool CloseSession(CK_SESSION_HANDLE handle) {
  const std::lock_guard lock(state.mutex);
  const bool was_open = state.sessions.erase(handle) > 0;
  if (state.sessions.empty()) state.logged_in = false;
  return was_open;
}

void CloseAllSessions() {
  const std::lock_guard lock(state.mutex);
  state.sessions.clear();
  state.logged_in = false;
}

size_t CountSessions() {
  const std::lock_guard lock(state.mutex);
  return state.sessions.size();
}

bool SetLoggedIn(bool logged_in) { return state.logged_in.exchange(logged_in); }
bool IsLoggedIn() { return state.logged_in; }

CK_OBJECT_HANDLE Remember(Object object) {
  std::string identity;
  for (const CK_ATTRIBUTE_TYPE type : {CKA_CLASS, CKA_ID, CKA_VALUE}) {
    identity += ValueOf(object.attributes, type);
  }
  auto latest = std::make_shared<const Object>(std::move(object));
  const std::lock_guard lock(state.mutex);
  CK_OBJECT_HANDLE& handle = state.handles[identity];
  if (handle == CK_INVALID_HANDLE) handle = ++state.last_handle;
  state.objects[handle] = std::move(latest);
  return handle;
}

std::shared_ptr<const Object> Recall(CK_OBJECT_HANDLE handle) {
  const std::lock_guard lock(state.mutex);
  const auto found = state.objects.find(handle);
  return found == state.objects.end() ? nullptr : found->second;
}

CK_RV Guarded(const std::function<Outcome()>& run, Caller caller) {
  const NoCancellation guard;
  try {
    const Outcome outcome = run();
    if (!outcome.cause.empty()) AgentLink::Note(NameOf(caller) + ": " + outcome.cause);
    return outcome.code;
  } catch (const std::bad_alloc&) {
    return CKR_HOST_MEMORY;
  } catch (const std::exception&) {
    return CKR_GENERAL_ERROR;
  }
}

CK_RV InLibrary(const std::function<Outcome()>& run, Caller caller) {
  return state.life == Life::kFinalized ? CKR_CRYPTOKI_NOT_INITIALIZED : Guarded(run, caller);
}

CK_RV InSlot(CK_SLOT_ID slot, const std::function<Outcome()>& run, Caller caller) {
  return InLibrary([&] { return slot == kSlot ? run() : CKR_SLOT_ID_INVALID; }, caller);
}

CK_RV InSession(CK_SESSION_HANDLE handle, const std::function<Outcome(Session&)>& run,
                Caller caller) {
  return InLibrary(
      [&]() -> Outcome {
        const std::shared_ptr<Session> session = FindSession(handle);
        if (session == nullptr) return CKR_SESSION_HANDLE_INVALID;
        const std::lock_guard lock(session->mutex);
        return run(*session);
      },
      caller);
}

}  // namespace stampede::pkcs11
