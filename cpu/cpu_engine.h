#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/engine.h"

namespace stampede {

// The cores that this process may run on, within its container's quota.
int UsableCores(const std::filesystem::path& quota_file = "/sys/fs/cgroup/cpu.max");

// The private operation on OpenSSL's constant-time exponentiation, for every size class. cpu_key.h
// has the method and its reasons. The engine owns no thread: Run computes on the caller's, and
// calls do not wait for each other.
class CpuEngine final : public Engine {
 public:
  static constexpr std::string_view kArithmetic = "openssl";

  // `concurrency` is positive.
  explicit CpuEngine(int concurrency = UsableCores());

  const EngineInfo& info() const override { return info_; }
  EngineCapacity capacity(SizeClass size_class) const override;
  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key) override;
  absl::Status Run(std::span<Operation> batch) override;

 private:
  EngineInfo info_;
};

}  // namespace stampede
