#include "server/app/process.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "base/core_dumps.h"

namespace stampede {
namespace {

TEST(ProcessDeathTest, ProcessIsNotDumpable) {
  ASSERT_EQ(prctl(PR_GET_DUMPABLE), 1);
  EXPECT_EXIT((ForbidCoreDumps(), std::_Exit(prctl(PR_GET_DUMPABLE))), testing::ExitedWithCode(0),
              "");
}

TEST(ProcessTest, EarlyHangupIsKeptAndAStopComesFirst) {
  CatchSignals();
  raise(SIGHUP);
  CatchStopSignals();
  EXPECT_EQ(AwaitOrder(), Order::kReload);
  raise(SIGHUP);
  RequestStop();
  EXPECT_EQ(AwaitOrder(), Order::kStop);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGALRM}) std::signal(signal, SIG_DFL);
}

}  // namespace
}  // namespace stampede
