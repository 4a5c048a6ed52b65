// Where the kernels can run in a test: each form on the host, and on a GPU if there is one.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/device/arithmetic.h"
#include "engine/device/device.h"

namespace stampede::engine::gpu {

struct Platform {
  struct Parts {
    std::unique_ptr<Device> device;
    Arithmetic arithmetic;
  };

  // UNAVAILABLE if it needs a GPU and the machine has none.
  absl::StatusOr<Parts> Open() const;

  std::string name;
  bool emulated;
  bool portable;
  std::string arithmetic = portable ? "rns-portable" : "rns";  // On a GPU.
};

inline void PrintTo(const Platform& platform, std::ostream* out) { *out << platform.name; }

std::vector<Platform> Platforms();

}  // namespace stampede::engine::gpu
