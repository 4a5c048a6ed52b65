#include "cpu/cpu_engine.h"

#include <openssl/rand.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "cpu/cpu_key.h"

namespace stampede {
namespace {

// Of one core, for two-prime RSA-2048. A batch takes a few milliseconds, or is a single operation.
constexpr double kCoreRate = 1200, kCoreBatch = 4;

int AssignedCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  // The machine has more cores than a cpu_set_t holds.
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

int UsableCores(const std::filesystem::path& quota_file) {
  int64_t quota = 0, period = 0;
  std::ifstream(quota_file) >> quota >> period;  // With no quota, the first word is "max".
  if (quota <= 0 || period <= 0) return AssignedCores();
  return static_cast<int>(std::min<int64_t>(AssignedCores(), (quota + period - 1) / period));
}

CpuEngine::CpuEngine(int concurrency)
    : info_{.kind = "cpu",
            .device = absl::StrCat(concurrency, concurrency == 1 ? " core" : " cores"),
            .arithmetic = std::string(kArithmetic),
            .concurrency = concurrency} {
  CHECK_GT(concurrency, 0);
}

EngineCapacity CpuEngine::capacity(SizeClass size_class) const {
  const double work = RelativeWork(size_class);
  return {.batch_size = static_cast<int>(std::ceil(kCoreBatch / work)),
          .operations_per_second = static_cast<int>(kCoreRate / work) * info_.concurrency};
}

absl::StatusOr<std::unique_ptr<ResidentKey>> CpuEngine::Load(const PrivateKey& key) {
  return std::make_unique<CpuKey>(key);
}

absl::Status CpuEngine::Run(std::span<Operation> batch) {
  for (Operation& operation : batch) {
    const auto& key = static_cast<const CpuKey&>(*operation.key);
    SecretBytes r(key.size());
    if (RAND_priv_bytes(r.data(), static_cast<int>(r.size())) != 1) {
      for (Operation& lost : batch) lost.verified = false;
      return absl::InternalError("OpenSSL's random generator failed, so nothing can be blinded");
    }
    operation.verified =
        key.Apply({operation.input, key.size()}, r, {operation.output, key.size()});
  }
  return absl::OkStatus();
}

}  // namespace stampede
