#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/backend.h"
#include "server/call.h"
#include "server/exchange.h"

// Who gets in, and how much. Errors are for the caller.
namespace stampede {

// Every method starts here. Also tells `exchange` who its caller is.
absl::StatusOr<std::shared_ptr<const Grants>> Authenticate(Exchange& exchange,
                                                           const Backend& backend);

// In a flood, refuses a batch of which only the headers have come, and counts its likely items.
absl::Status ShedUnread(const Exchange& exchange, Purpose purpose, const Backend& backend);
// Gives ShedUnread the size of a batch that has been read, if many more wait behind it.
void SamplePileUp(const Exchange& exchange, const Backend& backend);
// Under overload, refuses a call for no more than the count of its items.
absl::Status ShedUndecoded(const Exchange& exchange, Shape shape, Purpose purpose,
                           const Backend& backend);
// For a call that passed those two, and then found no room.
void RecordRefusal(const Exchange& exchange, Shape shape, Admission refusal, int items,
                   const Backend& backend);

absl::Status ErrorFor(Admission refusal);
absl::Status TooManyBytes();

}  // namespace stampede
