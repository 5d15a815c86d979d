// Linux: futexes, the clock, and what its files do not share with those of macOS.
#include <dirent.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>
#include <vector>

#include "posix.h"

namespace shmsync::os {
namespace {

class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

constexpr Nanos kSecond = 1000 * kMillisecond;

// Kernels before 5.8 cannot say. The system call is made directly, with its own structure, because
// C libraries and kernel headers differ in which of them declares it.
bool mayBeMountPoint(const std::string& path) {
  constexpr uint64_t kMountRoot = 0x2000;  // STATX_ATTR_MOUNT_ROOT
  struct {
    uint64_t before, attributes, between[5], knownAttributes, after[24];
  } status{};
  static_assert(sizeof status == 256);
  return syscall(SYS_statx, AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status) != 0 ||
         !(status.knownAttributes & kMountRoot) || (status.attributes & kMountRoot);
}

// A directory lists the inode that lies under a mount, where stat() gives the one on top.
std::optional<ino_t> listedInode(const std::string& parent, const std::string& name) {
  const auto closeListing = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(closeListing)> listing(opendir(parent.c_str()), closeListing);
  if (!listing && errno != EACCES && errno != ENOENT) fail("list a directory above it");
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (name == entry->d_name) return entry->d_ino;
  }
  return std::nullopt;
}

bool isUnsupported(int error) { return error == EOPNOTSUPP || error == ENOSYS; }

}  // namespace

Nanos now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

bool isFirstThread() { return syscall(SYS_gettid) == getpid(); }

// Not std::random_device, which in libc++ needs a free descriptor. glibc 2.17 has no wrapper.
uint64_t randomBits() {
  uint64_t bits;
  if (uninterrupted([&] { return syscall(SYS_getrandom, &bits, sizeof bits, 0); }) < 0) {
    fail("get random bytes");
  }
  return bits;
}

struct Futexes::State {
  int flags;
};

Futexes::Futexes(uint64_t scope) : state_(new State{scope == 0 ? FUTEX_PRIVATE_FLAG : 0}) {}
Futexes::~Futexes() = default;

void Futexes::wait(std::atomic<uint32_t>& word, uint32_t, uint32_t expected, Nanos timeout) {
  const timespec time = {timeout / kSecond, timeout % kSecond};
  syscall(SYS_futex, &word, FUTEX_WAIT | state_->flags, expected, &time, nullptr, 0);
}

bool Futexes::wake(std::atomic<uint32_t>& word, uint32_t) {
  return syscall(SYS_futex, &word, FUTEX_WAKE | state_->flags, 1, nullptr, nullptr, 0) > 0;
}

std::string namedRegionDirectory() { return "/dev/shm"; }

bool isOnNetworkFileSystem(int fd) {
  constexpr uint32_t kRemote[] = {
      0x6969 /* NFS */,        0x517b /* SMB */,
      0xff534d42 /* CIFS */,   0xfe534d42 /* SMB2 */,
      0x01021997 /* 9P */,     0x00c36400 /* Ceph */,
      0x5346414f /* AFS */,    0x6b414653 /* kAFS */,
      0x73757245 /* Coda */,   0x7461636f /* OCFS2 */,
      0x01161970 /* GFS2 */,   0x0bd00bd0 /* Lustre */,
      0x47504653 /* GPFS */,   0x786f4256 /* vboxsf */,
      0x65735546 /* FUSE */,   0x7c7c6673 /* Parallels */,
      0xbacbacbc /* VMware */, 0x6a656a63 /* Docker Desktop's fakeowner */};
  struct statfs system;
  if (fstatfs(fd, &system) != 0) fail("identify the file system");
  return std::count(std::begin(kRemote), std::end(kRemote), static_cast<uint32_t>(system.f_type));
}

// A directory that is bound onto itself, as systemd does with a RuntimeDirectory, hides nothing.
bool isMountedOver(const std::string& parent, const std::string& name) {
  struct stat above, entry;
  if (!mayBeMountPoint(parent + name)) return false;
  if (stat(parent.c_str(), &above) != 0 || lstat((parent + name).c_str(), &entry) != 0)
    return false;
  return entry.st_dev != above.st_dev || listedInode(parent, name) != entry.st_ino;
}

void allocateFile(int fd, off_t length) {
  const struct stat status = statusOf(fd);
  const bool hasHoles = status.st_blocks * 512 < status.st_size;
  if (status.st_size >= length && !hasHoles) return;
  // The call takes time for each page in its range, even one that has storage already.
  const off_t from = hasHoles ? 0 : status.st_size;

  // A doomed attempt on tmpfs would first fill the memory, so look before trying.
  struct statfs system;
  if (fstatfs(fd, &system) == 0 && system.f_blocks != 0 &&
      length - status.st_blocks * 512 > static_cast<off_t>(system.f_bavail * system.f_bsize) &&
      statusOf(fd).st_blocks == status.st_blocks) {
    fail("grow the file", ENOSPC);
  }
  // On tmpfs any signal undoes the whole call, so under a profiler's ticks it would never finish.
  const SignalsBlocked quiet;
  // Storage first and the size after, in one step, so that nobody maps a page that is not there.
  if (uninterrupted([&] { return fallocate(fd, FALLOC_FL_KEEP_SIZE, from, length - from); }) == 0) {
    if (uninterrupted([&] { return fallocate(fd, 0, length - 1, 1); }) != 0) fail("grow the file");
    return;
  }
  if (!isUnsupported(errno)) fail("grow the file");
  if (status.st_size >= length) return;

  // Without fallocate, only appending cannot overwrite or cut off what a racer has added.
  const Descriptor end = openPath("/proc/self/fd/" + std::to_string(fd), O_WRONLY | O_APPEND);
  if (end < 0) fail("grow the file");
  const std::vector<char> zeros(1 << 20);
  for (off_t size; (size = statusOf(fd).st_size) < length;) {
    const size_t count = std::min<uint64_t>(zeros.size(), length - size);
    if (uninterrupted([&] { return write(end, zeros.data(), count); }) < 0) fail("grow the file");
  }
}

}  // namespace shmsync::os
