#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>

#include "engine/device/device.h"

namespace stampede::engine {

// Makes `device`, whose memory is the host's, suffer the fault that the file `control` names at
// each moment. With no such file it works. It also reports each wipe of a key on standard error.
//
//   half        A bit of the first item's half-result flips between the kernels.
//   output      A bit of the first item's output flips on its way to the host.
//   key         The first item's resident key, of `key_bytes`, is zeroed for good.
//   stale       Uploads do not arrive.
//   allocation  Device memory has run out.
//   install     The device cannot run the kernels.
//   launch      Launches fail.
//   sticky      Every Wait fails, also after the file has changed.
//   stall       A batch never ends. Wait gives up, and freeing memory or a stream blocks for ever.
std::unique_ptr<Device> WithFaults(std::unique_ptr<Device> device, std::filesystem::path control,
                                   size_t key_bytes);

}  // namespace stampede::engine
