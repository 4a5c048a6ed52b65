#include "bench/sweep.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/keys.h"
#include "bench/measure.h"
#include "cpu/cpu_engine.h"
#include "cpu/registry.h"
#include "gpu/gpu_engine.h"

namespace stampede::bench {
namespace {

using Engines = std::vector<std::unique_ptr<Engine>>;

bool Wants(const SweepOptions& options, std::string_view engine) {
  return options.engines.empty() || absl::c_linear_search(options.engines, engine);
}

bool WantsAll(const SweepOptions& options) {
  return absl::c_linear_search(options.arithmetics, kAllArithmetics);
}

// Whether it is only that the hardware cannot run an arithmetic that nobody named. Says so.
bool MaySkip(const SweepOptions& options, std::string_view name, const absl::Status& refusal) {
  if (!WantsAll(options) || !absl::IsFailedPrecondition(refusal)) return false;
  std::cerr << "Skipping " << name << ": " << refusal.message() << "\n";
  return true;
}

// Those of `names` that the options ask for or, if they ask for none of them, the default.
std::vector<std::string> Chosen(const SweepOptions& options, const auto& names) {
  std::vector<std::string> chosen;
  for (const auto& name : names) {
    if (WantsAll(options) || absl::c_linear_search(options.arithmetics, name)) {
      chosen.emplace_back(name);
    }
  }
  if (chosen.empty()) chosen.emplace_back();
  return chosen;
}

absl::StatusOr<Engines> CreateEngines(const SweepOptions& options) {
  Engines engines;
  if (Wants(options, "cpu")) {
    for (const std::string& name : Chosen(options, CpuArithmeticNames())) {
      absl::StatusOr<std::unique_ptr<Engine>> cpu = CreateCpuEngine(name);
      if (cpu.ok()) {
        engines.push_back(*std::move(cpu));
      } else if (!MaySkip(options, name, cpu.status())) {
        return cpu.status();
      }
    }
  }
  if (!Wants(options, "gpu")) return engines;
  for (const std::string& name : Chosen(options, engine::gpu::ArithmeticNames())) {
    absl::StatusOr<Engines> gpus = engine::gpu::CreateEngines({.arithmetic = name, .devices = {0}});
    if (gpus.ok()) {
      engines.push_back(std::move(gpus->front()));
    } else if (absl::IsUnavailable(gpus.status()) && options.engines.empty()) {
      std::cerr << "Skipping the GPU: " << gpus.status().message() << "\n";
      break;
    } else if (!MaySkip(options, name, gpus.status())) {
      return gpus.status();
    }
  }
  return engines;
}

class Printer {
 public:
  Printer(bool json, std::ostream& out) : json_(json), out_(out) {
    if (json_) return;
    out_ << absl::StrFormat("%-8s %-16s %5s %6s %6s %6s %7s %12s %9s  %s\n", "engine", "arithmetic",
                            "bits", "primes", "keys", "batch", "at once", "operations/s",
                            "ms/batch", "device");
  }

  absl::Status Print(const EngineInfo& engine, const PrivateKey& key, int keys,
                     const absl::StatusOr<Measurement>& result) {
    if (!result.ok()) return result.status();
    if (json_) {
      out_ << nlohmann::ordered_json{{"engine", engine.kind},
                                     {"arithmetic", engine.arithmetic},
                                     {"device", engine.device},
                                     {"bits", key.public_key().bits()},
                                     {"primes", key.primes()},
                                     {"keys", keys},
                                     {"batch_size", result->batch_size},
                                     {"in_flight", result->in_flight},
                                     {"operations_per_second", result->operations_per_second},
                                     {"median_batch_ms", result->median_batch_ms}};
    } else {
      out_ << absl::StrFormat("%-8s %-16s %5d %6d %6d %6d %7d %12.0f %9.2f  %s", engine.kind,
                              engine.arithmetic, key.public_key().bits(), key.primes(), keys,
                              result->batch_size, result->in_flight, result->operations_per_second,
                              result->median_batch_ms, engine.device);
    }
    out_ << '\n' << std::flush;
    return absl::OkStatus();
  }

 private:
  bool json_;
  std::ostream& out_;
};

absl::Status SweepEngine(Engine& engine, const Keys& all_keys, const SweepOptions& options,
                         Printer& printer) {
  if (engine.capacity(all_keys[0]->size_class()).batch_size == 0) return absl::OkStatus();
  const bool gpu = engine.info().kind == "gpu";
  for (const int count : options.key_counts) {
    const Keys keys(all_keys.begin(), all_keys.begin() + count);
    for (const int batch_size : gpu ? options.batch_sizes : std::vector{0}) {
      absl::Status status =
          printer.Print(engine.info(), *keys[0], count,
                        MeasureEngine(engine, keys, batch_size, gpu ? options.in_flight : 0,
                                      Seconds(options.seconds)));
      if (!status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ForEachKeySize(const SweepOptions& options,
                            absl::FunctionRef<absl::Status(const Keys&)> body) {
  for (const int bits : options.bits) {
    for (const int primes : options.primes) {
      if (primes > MostPrimes(bits)) {
        std::cerr << "Skipping " << primes << " primes: too many for " << bits << " bits\n";
        continue;
      }
      absl::Status status =
          body(MakeInsecureKeys(bits, primes, std::ranges::max(options.key_counts)));
      if (!status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

absl::Status Sweep(const SweepOptions& options, std::ostream& out) {
  const absl::StatusOr<Engines> engines = CreateEngines(options);
  if (!engines.ok()) return engines.status();
  const EngineInfo openssl = {.kind = "openssl",
                              .device = CpuEngine().info().device,
                              .arithmetic = OpenSSL_version(OPENSSL_VERSION_STRING)};
  Printer printer(options.json, out);
  return ForEachKeySize(options, [&](const Keys& keys) {
    absl::Status status;
    if (Wants(options, "openssl")) {
      status =
          printer.Print(openssl, *keys[0], 1, MeasureOpenSsl(*keys[0], Seconds(options.seconds)));
    }
    for (const std::unique_ptr<Engine>& engine : *engines) {
      if (status.ok()) status = SweepEngine(*engine, keys, options, printer);
    }
    return status;
  });
}

}  // namespace stampede::bench
