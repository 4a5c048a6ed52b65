// usage: faulty-server FLAG... CONTROL_FILE
// stampede-server on an emulated GPU that suffers the faults of faulty_device.h.

#include <memory>
#include <utility>
#include <vector>

#include "engine/device/device_engine.h"
#include "gpu/tests/platforms.h"
#include "server/app/program.h"
#include "tests/faults/faulty_device.h"

namespace stampede {
namespace {

GpuEngines OpenFaultyGpu(const char* control) {
  auto parts = engine::gpu::Platform{.emulated = true, .portable = false}.Open();
  if (!parts.ok()) return parts.status();
  auto device = engine::WithFaults(std::move(parts->device), control,
                                   parts->arithmetic.sizes[0].record_bytes);
  // With one batch in flight, each batch finds its predecessor's buffers.
  auto engine = engine::CreateDeviceEngine(std::move(device), std::move(parts->arithmetic),
                                           {.batches_in_flight = 1});
  if (!engine.ok()) return engine.status();
  std::vector<std::unique_ptr<Engine>> engines;
  engines.push_back(*std::move(engine));
  return engines;
}

}  // namespace
}  // namespace stampede

int main(int argc, char** argv) {
  return stampede::RunProgram(argc - 1, argv, [&](const stampede::EngineFlags& /*flags*/) {
    return stampede::OpenFaultyGpu(argv[argc - 1]);
  });
}
