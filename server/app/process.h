#pragma once

#include <cstdint>
#include <string_view>

// What belongs to the whole process: its signals, its limits and its end.
namespace stampede {

// Raises the limit on open files, and so on connections, from the customary 1,024 to the hard one.
void AllowManyConnections();

// Prints the cause, wipes the host's keys and exits with 1. Runs no destructor and no exit handler,
// since freeing anything on a stalled device blocks for ever.
[[noreturn]] void ExitWithFailure(std::string_view cause);

enum class Order : uint8_t { kReload, kStop };

// From now on SIGHUP asks for a reload, and SIGTERM, SIGINT and SIGALRM end the process even as a
// container's first, which the kernel spares their default action. A log whose reader has gone, or
// whose file is too large, fails its writes and no longer ends the process.
void CatchSignals();
// From now on SIGTERM and SIGINT ask for a stop. Forgets an earlier one.
void CatchStopSignals();
// Thread-safe.
void RequestStop();

// Waits, unless something has been asked already. A stop comes before a reload.
Order AwaitOrder();

}  // namespace stampede
