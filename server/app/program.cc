#include "server/app/program.h"

#include <algorithm>
#include <cstdlib>
#include <variant>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log.h"
#include "base/core_dumps.h"
#include "base/key_memory.h"
#include "proto/transport.h"
#include "proto/version.h"
#include "server/app/engines.h"
#include "server/app/flags.h"
#include "server/app/log.h"
#include "server/app/process.h"
#include "server/app/serve.h"

// jemalloc reads this. It would keep the pages of large requests for seconds, in each of its
// arenas, which lets a flood of them hold several times the bound on bytes in flight. So buffers of
// a mebibyte or more share one arena. That one unmaps pages as soon as they are freed unless a
// background thread can do it later, and faulting them in again is over a third of a large call.
// Every arena keeps freed pages for a second. Huge pages spare the misses of the TLB, which are
// dear in a virtual machine.
extern "C" {
const char* malloc_conf =
    "oversize_threshold:1048576,background_thread:true,max_background_threads:1,"
    "dirty_decay_ms:1000,thp:always,metadata_thp:always";
}

namespace stampede {
namespace {

absl::Status Run(Flags& flags, const EngineSet& engines) {
  if (flags.check) return Check(flags.serve.files, engines);
  for (int index = 0; index < engines.size(); ++index) {
    const EngineInfo& info = engines[index].info();
    LOG(INFO) << "Engine " << index << ": " << info.kind << ", " << info.device << ", "
              << info.arithmetic;
  }
  const int cores = engines[EngineSet::kCpuIndex].info().concurrency;
  flags.serve.dispatch.completion_threads = std::max(2, cores / 2);
  flags.serve.grpc.threads = std::clamp(cores / 2, 2, 16);
  return Serve(flags.serve, engines);
}

}  // namespace

int RunProgram(int argc, const char* const* argv, const GpuOpener& open_gpus) {
  ReserveKeyMemory();
  CatchSignals();
  PreferGrpcPollers();
  KeepOpenSslAtExit();
  ForbidCoreDumps();
  auto parsed = ParseFlags(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  auto& flags = std::get<Flags>(parsed);
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  if (!flags.check) DetachLog();  // A check's reader gets every line, however slowly it reads.
  AllowManyConnections();

  LOG(INFO) << "stampede-server " << kVersion;
  // A check takes no GPU, which a server may be using, and which a build machine lacks.
  const absl::StatusOr<EngineSet> engines = CreateEngineSet(
      flags.check ? EngineFlags{.choice = EngineChoice::kCpu} : flags.engines, open_gpus);
  const absl::Status status = engines.ok() ? Run(flags, *engines) : engines.status();
  if (!status.ok()) ExitWithFailure(status.message());
  FinishLog();
  return EXIT_SUCCESS;
}

}  // namespace stampede
