#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <source_location>

#include "client/pkcs11/agent_link.h"
#include "client/pkcs11/messages.h"
#include "client/pkcs11/operation.h"
#include "client/pkcs11/outcome.h"

// The module's state: its sessions, and the handles of the objects that searches have found. All
// of it outlasts an agent and a fork. Thread-safe.
namespace stampede::pkcs11 {

inline constexpr CK_VERSION kStandard = {2, 40};
inline constexpr CK_SLOT_ID kSlot = 0;

struct Session {
  std::mutex mutex;  // Held through a call.
  bool read_write = false;
  AgentLink agent;
  std::optional<Operation> operation;
  std::optional<std::deque<CK_OBJECT_HANDLE>> found;  // Set during a search.
};

// A forked child may initialize again, and then has no sessions.
Outcome Initialize();
void Finalize();

CK_SESSION_HANDLE OpenSession(bool read_write);
bool CloseSession(CK_SESSION_HANDLE handle);
void CloseAllSessions();
size_t CountSessions();

// A login only changes what sessions report. Gives the earlier state.
bool SetLoggedIn(bool logged_in);
bool IsLoggedIn();

// The same object always gets the same handle.
CK_OBJECT_HANDLE Remember(Object object);
// Null for a handle that was never given.
std::shared_ptr<const Object> Recall(CK_OBJECT_HANDLE handle);

// Every entry point runs within one of these, which lets no exception out.
using Caller = std::source_location;
CK_RV Guarded(const std::function<Outcome()>& run, Caller caller = Caller::current());
CK_RV InLibrary(const std::function<Outcome()>& run, Caller caller = Caller::current());
CK_RV InSlot(CK_SLOT_ID slot, const std::function<Outcome()>& run,
             Caller caller = Caller::current());
CK_RV InSession(CK_SESSION_HANDLE handle, const std::function<Outcome(Session&)>& run,
                Caller caller = Caller::current());

}  // namespace stampede::pkcs11
