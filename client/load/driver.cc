#include "client/load/driver.h"

#include <chrono>
#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/load/caller.h"
#include "client/load/workload.h"

namespace stampede {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;
using Channels = std::vector<std::shared_ptr<grpc::Channel>>;

constexpr auto kCollectInterval = 50ms;
constexpr auto kProgressInterval = 1s;

// Each thread's channels, connected so that no call's latency includes a handshake.
absl::StatusOr<std::vector<Channels>> Connect(const Endpoint& endpoint, const LoadPlan& plan) {
  grpc::ChannelArguments arguments;
  // gRPC then repeats only a call that no server has seen, as when an old connection is retired.
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  const auto deadline = absl::ToChronoTime(absl::Now() + endpoint.options().timeout);
  std::vector<Channels> channels(plan.threads);
  for (int i = 0; i < plan.connections; ++i) {
    const std::string& target = endpoint.targets()[i % endpoint.targets().size()];
    const auto& channel = channels[i % plan.threads].emplace_back(
        endpoint.Open(target, endpoint.credentials().Get()->transport, arguments));
    if (!channel->WaitForConnected(deadline)) {
      return absl::UnavailableError(absl::StrCat("could open only ", i, " of ", plan.connections,
                                                 " connections to ", endpoint.options().server));
    }
  }
  return channels;
}

// Gathers the callers' news and verifies their samples, off their threads, until they finish.
absl::StatusOr<LoadResult> Supervise(const LoadRun& run, std::deque<Caller>& callers,
                                     std::ostream& progress) {
  LoadResult result;
  LoadClock::time_point last_shown = run.start;
  int64_t answered = 0;  // Since then.
  for (bool finished = false; !finished;) {
    std::this_thread::sleep_for(kCollectInterval);
    const LoadClock::time_point now = LoadClock::now();
    finished = true;
    std::vector<Sample> samples;
    for (Caller& caller : callers) {
      const Caller::News news = caller.Collect();
      if (!news.fault.ok()) return news.fault;
      samples.insert(samples.end(), news.samples.begin(), news.samples.end());
      result.tally.Merge(news.tally);
      answered += news.answered;
      finished &= news.finished;
    }
    for (const Sample& sample : samples) {
      if (absl::Status status = run.workload.Verify(sample); !status.ok()) return status;
      ++result.verified;
    }
    if (now - last_shown < kProgressInterval || finished) continue;
    const char* phase = now < run.window.end ? "measuring" : "finishing";
    progress << absl::StrFormat(
        "%5.1f s  %-9s  %9.0f items/s  %d failed\n", Seconds(now - run.start).count(),
        now < run.window.begin ? "warming" : phase, answered / Seconds(now - last_shown).count(),
        result.tally.failed());
    last_shown = now;
    answered = 0;
  }
  return result;
}

}  // namespace

absl::StatusOr<LoadResult> DriveLoad(const Endpoint& endpoint, const LoadPlan& plan,
                                     std::ostream& progress) {
  const absl::StatusOr<Workload> workload = Workload::Create(plan);
  if (!workload.ok()) return workload.status();
  const absl::StatusOr<std::vector<Channels>> channels = Connect(endpoint, plan);
  if (!channels.ok()) return channels.status();

  const LoadClock::time_point start = LoadClock::now();
  const LoadClock::time_point begin = start + absl::ToChronoNanoseconds(plan.warmup);
  LoadRun run = {.endpoint = endpoint,
                 .plan = plan,
                 .workload = *workload,
                 .start = start,
                 .window = {begin, begin + absl::ToChronoNanoseconds(plan.duration)}};
  std::deque<Caller> callers;
  for (int i = 0; i < plan.threads; ++i) callers.emplace_back(run, i, (*channels)[i]);
  absl::StatusOr<LoadResult> result = Supervise(run, callers, progress);
  run.abandoned = !result.ok();
  return result;
}

}  // namespace stampede
