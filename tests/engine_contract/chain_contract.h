#pragma once

#include "engine/device/device.h"
#include "engine/positional/chain_kernel.h"

namespace stampede::engine {

// Blinding hides an engine's operands from its tests. This reaches a method with the numbers that
// make carries run furthest.
void ExpectOpenSslsResults(Device& device, const Chain& chain);

}  // namespace stampede::engine
