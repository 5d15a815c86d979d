// macOS: sleeping, the clock, and what its files do not share with Linux's.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mount.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "../base/error.h"
#include "patience.h"
#include "posix.h"

// The system calls behind os_sync_*, for releases before 14.4. Apple's own libc++ calls them too.
extern "C" int __ulock_wait(uint32_t operation, void* address, uint64_t value,
                            uint32_t microseconds);
extern "C" int __ulock_wake(uint32_t operation, void* address, uint64_t value);

namespace shmsync::os {
namespace {

// From <sys/ulock.h> and <os/os_sync_wait_on_address.h>, which not every SDK has.
constexpr uint32_t kCompareAndWait = 1;
constexpr uint32_t kCompareAndWaitShared = 3;
constexpr uint32_t kSyncShared = 1;
constexpr uint32_t kMachAbsoluteTime = 32;
using SyncWait = int(void* address, uint64_t value, size_t size, uint32_t flags, uint32_t clock,
                     uint64_t nanoseconds);
using SyncWake = int(void* address, size_t size, uint32_t flags);

// Null before macOS 14.4.
const auto syncWait = findHostFunction<SyncWait>("os_sync_wait_on_address_with_timeout");
const auto syncWake = findHostFunction<SyncWake>("os_sync_wake_by_address_any");

// Node unloads an addon when the last worker that loaded it ends, while buffers and threads that
// need its code may live on. Apple's linker has no -z nodelete.
[[maybe_unused]] const bool kStaysLoaded = [] {
  Dl_info self;
  return dladdr(&syncWait, &self) &&
         dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}();

// macOS can set a file's size but cannot just raise it, so those who grow a file take turns. A turn
// is a lock on a byte that no token uses. It lasts three system calls, and ends with its process.
class TurnToGrow {
 public:
  explicit TurnToGrow(int fd) : fd_(fd) {
    Patience patience(5000 * kMillisecond);
    while (!setLock(fd_, F_WRLCK, kByte)) {
      patience.waitOrThrow(fault::kInUse, "a process has stopped while growing it");
    }
  }
  ~TurnToGrow() { unlockAll(fd_); }

 private:
  static constexpr uint64_t kByte = 1;
  const int fd_;
};

}  // namespace

// The clock that the waits below run on. CLOCK_MONOTONIC counts only whole microseconds here.
Nanos now() { return static_cast<Nanos>(clock_gettime_nsec_np(CLOCK_UPTIME_RAW)); }

bool isFirstThread() { return pthread_main_np() == 1; }

uint64_t randomBits() { return uint64_t{arc4random()} << 32 | arc4random(); }

struct Futexes::State {
  uint32_t flags;
  uint32_t operation;
};

Futexes::Futexes(uint64_t scope)
    : state_(scope == 0 ? new State{0, kCompareAndWait}
                        : new State{kSyncShared, kCompareAndWaitShared}) {}
Futexes::~Futexes() = default;

// A timeout of zero is an error to the new call, and means for ever to the old one.
void Futexes::wait(std::atomic<uint32_t>& word, uint32_t, uint32_t expected, Nanos timeout) {
  if (timeout <= 0) return;
  const Nanos bounded = std::min(timeout, UINT32_MAX * kMicrosecond);
  if (syncWait) {
    syncWait(&word, expected, sizeof word, state_->flags, kMachAbsoluteTime, bounded);
  } else {
    const auto microseconds = static_cast<uint32_t>((bounded - 1) / kMicrosecond + 1);
    __ulock_wait(state_->operation, &word, expected, microseconds);
  }
}

// Apple does not promise that either call succeeds only when it wakes a thread that is alive.
bool Futexes::wake(std::atomic<uint32_t>& word, uint32_t) {
  if (syncWake) {
    syncWake(&word, sizeof word, state_->flags);
  } else {
    __ulock_wake(state_->operation, &word, 0);
  }
  return false;
}

// The user's own folder under /var/folders. Its sibling, the usual $TMPDIR, loses idle files.
std::string namedRegionDirectory() {
  char path[PATH_MAX];
  if (confstr(_CS_DARWIN_USER_DIR, path, sizeof path) == 0) fail("find the user's folder");
  char resolved[PATH_MAX];  // /var is a link
  if (!realpath(path, resolved)) fail("find the user's folder");
  return resolved;
}

bool isOnNetworkFileSystem(int fd) {
  struct statfs system;
  if (fstatfs(fd, &system) != 0) fail("identify the file system");
  // A FUSE file system may be mounted as local.
  return !(system.f_flags & MNT_LOCAL) || std::strstr(system.f_fstypename, "fuse");
}

// Every process has the same mounts.
bool isMountedOver(const std::string&, const std::string&) { return false; }

void allocateFile(int fd, off_t size) {
  if (statusOf(fd).st_size >= size) return;
  const TurnToGrow turn(fd);
  const off_t missing = size - statusOf(fd).st_size;
  if (missing <= 0) return;
  // Storage first and the size after. A file system without holes gives both in the second step.
  // APFS may refuse to preallocate for other reasons, such as EINVAL for a new file.
  fstore_t storage = {F_ALLOCATEALL, F_PEOFPOSMODE, 0, missing, 0};
  if (uninterrupted([&] { return fcntl(fd, F_PREALLOCATE, &storage); }) != 0 &&
      (errno == ENOSPC || errno == EDQUOT)) {
    fail("grow the file");
  }
  if (uninterrupted([&] { return ftruncate(fd, size); }) != 0) fail("grow the file");
}

}  // namespace shmsync::os
