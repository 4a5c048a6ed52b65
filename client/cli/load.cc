#include <algorithm>
#include <iostream>
#include <set>
#include <thread>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/library/client.h"
#include "client/load/driver.h"
#include "client/load/report.h"
#include "client/wire.h"

namespace stampede {
namespace {

// The default closed loop. A GPU works on 33,792 items at once, and more must be on their way.
constexpr int64_t kItemsInFlight = 49152;
constexpr int64_t kCallsInFlight = 1024;
// The default bound at a fixed rate.
constexpr int64_t kMaxPacedCalls = 16384;

absl::StatusOr<Scheme> ChooseScheme(const LoadOptions& options) {
  const Purpose operation = options.operation.value_or(
      options.padding == Padding::kOaep ? Purpose::kDecrypt : Purpose::kSign);
  if (operation == Purpose::kBlindSign) {
    if (!options.padding && !options.hash) return Scheme{operation, std::nullopt, std::nullopt};
    return absl::InvalidArgumentError("blind signing takes no --padding or --hash");
  }
  const bool signs = operation == Purpose::kSign;
  const Padding padding = options.padding.value_or(signs ? Padding::kPkcs1v15 : Padding::kOaep);
  if (padding == (signs ? Padding::kOaep : Padding::kPss)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--padding ", PaddingName(padding), " cannot ", PurposeName(operation)));
  }
  if (!signs && padding == Padding::kPkcs1v15) return Scheme{operation, padding, std::nullopt};
  return Scheme{operation, padding, options.hash.value_or(Hash::kSha256)};
}

bool Suits(const v1::Key& key, const Scheme& scheme) {
  return key.purpose() == ToProto(scheme.operation) &&
         (!scheme.padding || absl::c_linear_search(key.paddings(), ToProto(*scheme.padding))) &&
         (!scheme.hash || absl::c_linear_search(key.hashes(), ToProto(*scheme.hash)));
}

absl::StatusOr<std::vector<v1::Key>> FetchKeys(const Connection& connection,
                                               const std::vector<std::string>& names) {
  if (names.empty()) return connection.ListKeys();
  std::vector<v1::Key> keys;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    absl::StatusOr<v1::Key> key = connection.GetKey(name);
    if (!key.ok()) return key.status();
    keys.push_back(*std::move(key));
  }
  return keys;
}

// The primary versions of the named keys, which must all suit, or else of all keys that do.
absl::StatusOr<std::vector<LoadKey>> ChooseKeys(const Connection& connection,
                                                const std::vector<std::string>& names,
                                                const Scheme& scheme) {
  const absl::StatusOr<std::vector<v1::Key>> keys = FetchKeys(connection, names);
  if (!keys.ok()) return keys.status();
  const std::string work =
      absl::StrCat(PurposeName(scheme.operation),
                   scheme.padding ? absl::StrCat(" with ", PaddingName(*scheme.padding)) : "",
                   scheme.hash ? absl::StrCat(" and ", HashName(*scheme.hash)) : "");
  std::vector<LoadKey> chosen;
  for (const v1::Key& key : *keys) {
    if (!Suits(key, scheme)) {
      if (names.empty()) continue;
      return absl::FailedPreconditionError(absl::StrCat("key ", key.name(), " may not ", work));
    }
    const absl::StatusOr<const v1::KeyVersion*> primary = FindVersion(key, 0);
    if (!primary.ok()) return primary.status();
    chosen.push_back({key.name(), (*primary)->version(),
                      static_cast<int>((*primary)->modulus_bits()), (*primary)->public_key(),
                      (*primary)->max_queue_items()});
  }
  if (chosen.empty())
    return absl::NotFoundError("the server shows this caller no key that may " + work);
  return chosen;
}

// As much as keeps the server busy, and too little for it to refuse.
int DefaultConcurrency(const LoadOptions& options, const std::vector<LoadKey>& keys) {
  const int64_t max_queue_items =
      std::ranges::min(keys, {}, &LoadKey::max_queue_items).max_queue_items;
  const int64_t calls =
      options.rate
          ? std::min(max_queue_items / options.batch, kMaxPacedCalls)
          : std::min(std::min(max_queue_items / 2, kItemsInFlight) / options.batch, kCallsInFlight);
  return std::max<int64_t>(calls, 1);
}

absl::StatusOr<LoadPlan> MakePlan(const Connection& connection, const Scheme& scheme,
                                  const LoadOptions& options) {
  absl::StatusOr<std::vector<LoadKey>> keys = ChooseKeys(connection, options.keys, scheme);
  if (!keys.ok()) return keys.status();
  const int concurrency = options.concurrency.value_or(DefaultConcurrency(options, *keys));
  const int connections = std::min(options.connections, concurrency);
  // gRPC's own threads, and often the server, need the other half.
  const int threads = std::clamp<int>(std::thread::hardware_concurrency() / 2, 1, connections);
  return LoadPlan{.scheme = scheme,
                  .keys = *std::move(keys),
                  .batch = options.batch,
                  .concurrency = concurrency,
                  .rate = options.rate,
                  .connections = connections,
                  .threads = threads,
                  .warmup = options.warmup,
                  .duration = options.duration};
}

absl::Status Judge(const LoadTally& tally) {
  if (tally.failed() > 0) return absl::AbortedError("items failed: " + DescribeFailures(tally));
  if (tally.succeeded > 0) return absl::OkStatus();
  return absl::AbortedError(
      "no reply arrived in the measured time; try a longer --duration or a smaller --batch");
}

}  // namespace

absl::Status RunLoad(Client& client, const LoadOptions& options) {
  const Connection& connection = client.connection();
  const absl::StatusOr<Scheme> scheme = ChooseScheme(options);
  if (!scheme.ok()) return scheme.status();
  const absl::StatusOr<v1::GetServerInfoResponse> server = connection.GetServerInfo();
  if (!server.ok()) return server.status();
  const absl::StatusOr<LoadPlan> plan = MakePlan(connection, *scheme, options);
  if (!plan.ok()) return plan.status();

  const absl::StatusOr<LoadResult> result = DriveLoad(connection.endpoint(), *plan, std::cerr);
  if (!result.ok()) return result.status();
  const LoadReport report = {*server, *plan, *result};
  absl::Status status = Print(options.json ? ReportAsJson(report) : ReportAsTable(report));
  status.Update(Judge(result->tally));
  return status;
}

}  // namespace stampede
