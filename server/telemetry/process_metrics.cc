#include "server/telemetry/process_metrics.h"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

namespace stampede {
namespace {

const absl::Time kStart = absl::Now();

// The numbers of /proc/self/stat, by their field's number in proc(5). Empty if it is hidden.
std::vector<double> ReadStat() {
  std::string line;
  if (!std::getline(std::ifstream("/proc/self/stat"), line)) return {};
  std::vector<double> fields(2);  // The second is the program's name, in parentheses.
  for (const std::string_view text :
       absl::StrSplit(std::string_view(line).substr(line.rfind(')') + 1), ' ')) {
    if (!absl::SimpleAtod(text, &fields.emplace_back())) fields.back() = 0;
  }
  return fields;
}

}  // namespace

std::string ScrapeProcess() {
  std::string text;
  const auto add = [&text](std::string_view name, std::string_view help, double value) {
    absl::StrAppendFormat(
        &text, "# HELP process_%1$s %2$s\n# TYPE process_%1$s %3$s\nprocess_%1$s %4$.15g\n", name,
        help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("start_time_seconds", "When the process started.",
      absl::ToDoubleSeconds(kStart - absl::UnixEpoch()));
  if (const std::vector<double> stat = ReadStat(); stat.size() > 24) {
    add("cpu_seconds_total", "Processor time used.", (stat[14] + stat[15]) / sysconf(_SC_CLK_TCK));
    add("threads", "Threads.", stat[20]);
    add("virtual_memory_bytes", "Address space in use.", stat[23]);
    add("resident_memory_bytes", "Memory in use.", stat[24] * sysconf(_SC_PAGESIZE));
  }
  std::error_code hidden;
  if (const std::filesystem::directory_iterator files("/proc/self/fd", hidden); !hidden) {
    add("open_fds", "Open files and sockets.", std::distance(files, {}));
  }
  if (rlimit limit = {}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    add("max_fds", "The limit on open files and sockets.", limit.rlim_cur);
  }
  return text;
}

}  // namespace stampede
