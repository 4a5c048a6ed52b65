#include "base/writers.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

struct Use {
  int opens = 0;
  bool written = false;
};

// The files that have been written and not yet closed, in the folders that it follows.
class UnclosedWrites {
 public:
  // A watch and a name in its folder. The name is empty if the watch is on the file itself.
  using Place = std::pair<int, std::string>;

  // One for the process, since a user may have only 128 inotify instances.
  static UnclosedWrites& Get() {
    static absl::NoDestructor<UnclosedWrites> instance;
    return *instance;
  }

  // The watch, or -1.
  int Follow(const fs::path& path) const {
    return inotify_add_watch(events_, path.c_str(),
                             IN_OPEN | IN_MODIFY | IN_CLOSE | IN_MOVE | IN_DELETE | IN_EXCL_UNLINK);
  }

  void CatchUp() {
    const std::lock_guard lock(mutex_);
    for (ssize_t size = 0; (size = read(events_, buffer_.data(), buffer_.size())) > 0;) {
      for (const char* next = buffer_.data(); next < buffer_.data() + size;) {
        const auto& event = *reinterpret_cast<const inotify_event*>(next);
        Note(event);
        next += sizeof(event) + event.len;
      }
    }
  }

  bool Contains(const Place& place) {
    CatchUp();
    const std::lock_guard lock(mutex_);
    const auto found = open_.find(place);
    return found != open_.end() && found->second.written;
  }

 private:
  // A file can be modified by its name too, and then no close follows.
  void Note(const inotify_event& event) {
    // A lost close must not hold a file back for ever.
    if ((event.mask & IN_Q_OVERFLOW) != 0) return open_.clear();
    const Place place = {event.wd, event.len > 0 ? event.name : ""};
    Use& use = open_[place];
    if ((event.mask & IN_OPEN) != 0) ++use.opens;
    if ((event.mask & IN_MODIFY) != 0) use.written = true;
    if ((event.mask & IN_CLOSE_NOWRITE) != 0) --use.opens;
    if ((event.mask & IN_MOVED_FROM) != 0) moving_ = {event.cookie, use};
    if ((event.mask & IN_MOVED_TO) != 0)
      use = event.cookie == moving_.first ? moving_.second : Use{};
    const bool gone = (event.mask & (IN_CLOSE_WRITE | IN_MOVED_FROM | IN_DELETE)) != 0;
    if (gone || use.opens <= 0) open_.erase(place);
  }

  const int events_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  std::mutex mutex_;
  alignas(inotify_event) std::array<char, 16 << 10> buffer_ = {};
  std::map<Place, Use> open_;
  std::pair<uint32_t, Use> moving_;  // The last renaming, by its cookie.
};

UnclosedWrites::Place FollowFile(const fs::path& file) {
  std::error_code error;
  const fs::path target = fs::canonical(file, error);
  struct statx status = {};
  // A folder hears nothing of a file that is mounted into it, as into a container.
  const bool mounted = statx(AT_FDCWD, target.c_str(), 0, 0, &status) == 0 &&
                       (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  return {UnclosedWrites::Get().Follow(mounted ? target : target.parent_path()),
          mounted ? "" : target.filename().native()};
}

// These deny a lease whenever their server has delegated none.
bool IsRemote(int descriptor) {
  constexpr uint32_t kCifs = 0xFF534D42, kSmb2 = 0xFE534D42;
  struct statfs system = {};
  fstatfs(descriptor, &system);
  const auto type = static_cast<uint32_t>(system.f_type);
  return type == NFS_SUPER_MAGIC || type == kCifs || type == kSmb2;
}

std::optional<bool> HasWriterByLease(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
  if (descriptor < 0) return false;
  const absl::Cleanup closer = [descriptor] { close(descriptor); };  // Which ends the lease.
  // A writer that arrives meanwhile raises a signal: by default SIGIO, which is fatal.
  if (fcntl(descriptor, F_SETSIG, SIGURG) != 0) return std::nullopt;
  if (fcntl(descriptor, F_SETLEASE, F_RDLCK) == 0) return false;
  if (errno == EAGAIN && !IsRemote(descriptor)) return true;
  return std::nullopt;
}

}  // namespace

bool HasWriter(const fs::path& file) {
  const UnclosedWrites::Place place = FollowFile(file);
  const std::optional<bool> by_lease = HasWriterByLease(file);
  return by_lease ? *by_lease : UnclosedWrites::Get().Contains(place);
}

void FollowWriters(const fs::path& folder) { UnclosedWrites::Get().Follow(folder); }

void CatchUpOnWriters() { UnclosedWrites::Get().CatchUp(); }

}  // namespace stampede
