// Linux and macOS: files and their locks.
#include <stdio.h>
#include <sys/mman.h>

#include "../base/error.h"
#include "posix.h"
#include "posix_pin.h"

namespace shmsync::os {
namespace {

bool isSameFile(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

std::string identityOf(const struct stat& status) {
  return std::to_string(status.st_dev) + "-" + std::to_string(status.st_ino);
}

// Other hosts would map their own copy of the pages, and futexes do not cross hosts.
void refuseNetworkFileSystem(int fd) {
  if (isOnNetworkFileSystem(fd)) {
    throw Error(fault::kUnsafe,
                "it is on a network or FUSE file system, or in a folder of a virtual machine's "
                "host, where memory and file locks are not shared");
  }
}

}  // namespace

// O_NONBLOCK, so that a FIFO or a device in the file's place cannot make the open wait.
Descriptor openPath(const std::string& path, int flags, mode_t mode) {
  return Descriptor(uninterrupted(
      [&] { return ::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, mode); }));
}

Descriptor openDirectory(const std::string& path) {
  Descriptor directory = openPath(path, O_RDONLY | O_DIRECTORY);
  // macOS gives EPERM for a folder that its privacy settings protect.
  if (directory < 0 && errno != EACCES && errno != EPERM && errno != ENOENT) {
    fail("open its directory");
  }
  return directory;
}

struct stat statusOf(int fd) {
  struct stat status;
  if (fstat(fd, &status) != 0) fail("read the file's status");
  return status;
}

struct flock rangeLock(short type, uint64_t start, uint64_t length) {
  struct flock lock = {};
  lock.l_type = type;
  lock.l_start = static_cast<off_t>(start);
  lock.l_len = static_cast<off_t>(length);
  return lock;
}

bool setLock(int fd, short type, uint64_t byte) {
  struct flock lock = rangeLock(type, byte, 1);
  if (uninterrupted([&] { return fcntl(fd, F_OFD_SETLK, &lock); }) == 0) return true;
  if (errno == EAGAIN || errno == EACCES) return false;
  fail("lock the file");
}

void unlockAll(int fd) noexcept {
  struct flock all = rangeLock(F_UNLCK, 0, 0);
  fcntl(fd, F_OFD_SETLK, &all);
}

struct File::State {
  std::string path;
  Descriptor locks;
  Descriptor data;  // a second opening, because a mapping would keep the first one's locks alive
  struct stat opened;
  PathPin pin;

  // Null if the path has stopped leading to the file.
  static std::unique_ptr<State> around(const std::string& path, Descriptor fd) {
    const struct stat opened = statusOf(fd);
    Descriptor data = openPath(path, O_RDWR);
    if (data < 0 && errno != ENOENT) fail("open the file");
    if (data < 0 || !isSameFile(opened, statusOf(data))) return nullptr;
    return std::unique_ptr<State>(new State{path, std::move(fd), std::move(data), opened, {}});
  }
};

File::File(std::unique_ptr<State> state) : state_(std::move(state)) {}

// A child between fork and exec has a copy of the descriptor, which would keep the locks.
File::~File() {
  unpinPath();
  unlockAll(state_->locks);
}

std::unique_ptr<File> File::open(const std::string& path, bool mustOwn) {
  const auto check = [&](const struct stat& status) {
    if (mustOwn && (S_ISLNK(status.st_mode) || status.st_uid != geteuid())) {
      throw Error(fault::kUnsafe, "a link, or another user's file, is in its place");
    }
    if (S_ISLNK(status.st_mode)) throw Error(fault::kAccess, "it is a link that leads nowhere");
    if (!S_ISREG(status.st_mode)) throw Error(fault::kDamaged, "it is not a regular file");
  };
  for (;;) {
    struct stat status;
    if (lstat(path.c_str(), &status) == 0) check(status);
    Descriptor fd = openPath(path, O_RDWR | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT) return nullptr;
    if (fd < 0) fail("open the file");
    check(statusOf(fd));
    refuseNetworkFileSystem(fd);
    if (auto state = State::around(path, std::move(fd))) {
      return std::unique_ptr<File>(new File(std::move(state)));
    }
  }
}

std::unique_ptr<File> File::create(const std::string& path, uint32_t mode) {
  const Descriptor directory = openDirectory(path.substr(0, path.rfind('/') + 1));
  if (directory >= 0) refuseNetworkFileSystem(directory);
  Descriptor fd = openPath(path, O_RDWR | O_CREAT | O_EXCL, mode);
  if (fd < 0 && errno == EEXIST) return nullptr;
  if (fd < 0) fail("create the file");
  if (directory < 0) refuseNetworkFileSystem(fd);
  if (fchmod(fd, mode) != 0) fail("set the file's mode");  // whatever the umask
  auto state = State::around(path, std::move(fd));
  return std::unique_ptr<File>(state ? new File(std::move(state)) : nullptr);
}

std::string File::identify(const std::string& path) {
  struct stat status;
  return lstat(path.c_str(), &status) == 0 ? identityOf(status) : "";
}

std::string File::identity() const { return identityOf(state_->opened); }

uint64_t File::size() const { return static_cast<uint64_t>(statusOf(state_->data).st_size); }

bool File::isLinked() const {
  struct stat current;
  return stat(state_->path.c_str(), &current) == 0 && isSameFile(current, state_->opened);
}

void File::unlink() { discard(state_->path); }

void File::discard(const std::string& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) fail("delete the file");
}

void File::replace(File& old) {
  const struct stat wanted = statusOf(old.state_->data);
  if (wanted.st_nlink > 1) {
    throw Error(fault::kUnsafe, "its other hard links would become another region; remove them");
  }
  const int fd = state_->data;
  // Only root may give a file away, but the owner of one that everybody may use does not matter.
  if (fchown(fd, wanted.st_uid, wanted.st_gid) != 0 && (wanted.st_mode & 066) != 066) {
    const bool isGroupIgnored = (wanted.st_mode >> 3 & 7) == (wanted.st_mode & 7);
    if (wanted.st_uid != geteuid() || !isGroupIgnored) {
      throw Error(fault::kAccess,
                  "this user cannot give it the old one's owner and group; open it once as its "
                  "owner, or as root");
    }
  }
  if (fchmod(fd, wanted.st_mode & 0777) != 0) fail("set the converted file's mode");
  if (uninterrupted([&] { return fsync(fd); }) != 0) fail("write the converted file");
  if (rename(state_->path.c_str(), old.state_->path.c_str()) != 0) {
    fail("put the converted file in the place of the old one");
  }
}

size_t File::readStart(void* bytes, size_t size) const {
  const ssize_t length = uninterrupted([&] { return pread(state_->data, bytes, size, 0); });
  if (length < 0) fail("read the file");
  return static_cast<size_t>(length);
}

void File::writeStart(const void* bytes, size_t size) {
  const ssize_t length = uninterrupted([&] { return pwrite(state_->data, bytes, size, 0); });
  if (length != static_cast<ssize_t>(size)) fail("write the file", length < 0 ? errno : ENOSPC);
}

void File::makeEmpty() {
  if (ftruncate(state_->data, 0) != 0) fail("truncate the file");
}

void File::allocate(uint64_t size) { allocateFile(state_->data, static_cast<off_t>(size)); }

std::shared_ptr<std::byte> File::map(uint64_t size) {
  void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, state_->data, 0);
  if (base == MAP_FAILED) fail("map the file");
  return {static_cast<std::byte*>(base), [size](std::byte* address) { munmap(address, size); }};
}

bool File::tryLock(uint64_t token, LockMode mode) {
  return setLock(state_->locks, mode == LockMode::kShared ? F_RDLCK : F_WRLCK, token * 2);
}

// Tokens lie two bytes apart so that locks never merge: then an unlock splits none, and cannot
// fail.
void File::unlock(uint64_t token) { setLock(state_->locks, F_UNLCK, token * 2); }

bool File::isLockedByOthers(uint64_t token) const {
  struct flock lock = rangeLock(F_WRLCK, token * 2, 1);
  if (uninterrupted([&] { return fcntl(state_->locks, F_OFD_GETLK, &lock); }) != 0) {
    fail("test a lock on the file");
  }
  return lock.l_type != F_UNLCK;
}

int File::lockDescriptor() const { return state_->locks; }

bool File::pinPath() { return state_->pin.take(state_->path, state_->opened); }
void File::unpinPath() { state_->pin.release(); }

bool File::isPathPinnedElsewhere(const std::string& path, const File* current) {
  return PathPin::isTakenForAnother(path, current ? &current->state_->opened : nullptr);
}

}  // namespace shmsync::os
