#include "server/app/process.h"

#include <semaphore.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/key_memory.h"
#include "server/app/log.h"

namespace stampede {
namespace {

struct Requests {
  Requests() { sem_init(&news, 0, 0); }

  void Make(std::atomic<bool>& request) {
    request = true;
    sem_post(&news);
  }

  sem_t news;  // Unlike std::counting_semaphore, a signal handler may post it.
  std::atomic<bool> reload = false, stop = false;
} requests;

}  // namespace

void AllowManyConnections() {
  rlimit files = {};
  PCHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);  // Where a sandbox forbids it, the old limit serves.
}

void ExitWithFailure(std::string_view cause) {
  FinishLog(absl::StrCat("stampede-server: ", cause));
  WipeKeyMemory();
  std::_Exit(EXIT_FAILURE);
}

void CatchSignals() {
  for (const int fatal : {SIGTERM, SIGINT, SIGALRM}) {
    std::signal(fatal, [](int signal) { std::_Exit(128 + signal); });
  }
  for (const int of_a_failed_write : {SIGPIPE, SIGXFSZ}) std::signal(of_a_failed_write, SIG_IGN);
  std::signal(SIGHUP, [](int /*signal*/) { requests.Make(requests.reload); });
}

void CatchStopSignals() {
  requests.stop = false;
  for (const int stop : {SIGTERM, SIGINT}) std::signal(stop, [](int /*signal*/) { RequestStop(); });
}

void RequestStop() { requests.Make(requests.stop); }

Order AwaitOrder() {
  while (!requests.stop) {
    if (requests.reload.exchange(false)) return Order::kReload;
    sem_wait(&requests.news);
  }
  return Order::kStop;
}

}  // namespace stampede
