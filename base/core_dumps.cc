#include "base/core_dumps.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include "absl/log/check.h"

namespace stampede {

void ForbidCoreDumps() {
  // The limit alone does not stop a dump that is piped to a program, such as systemd-coredump.
  const rlimit none = {};
  PCHECK(setrlimit(RLIMIT_CORE, &none) == 0);
  PCHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

}  // namespace stampede
