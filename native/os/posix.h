// What Linux and macOS share, and the little that each adds to it.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "os.h"

// macOS has had these locks since 10.13, but older SDKs hide their names.
#if defined(__APPLE__) && !defined(F_OFD_SETLK)
#define F_OFD_SETLK 90
#define F_OFD_GETLK 92
#endif

namespace shmsync::os {

// Each system's own file defines these three.
bool isOnNetworkFileSystem(int fd);
// Whether a mount that other processes may not have puts something else in an entry's place.
// `parent` ends with a slash.
bool isMountedOver(const std::string& parent, const std::string& name);
// As File::allocate.
void allocateFile(int fd, off_t size);

// Throws an Error that says what could not be done, and why.
[[noreturn]] void fail(const char* action, int error = errno);

template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }
  operator int() const { return fd_; }

 private:
  int fd_;
};

Descriptor openPath(const std::string& path, int flags, mode_t mode = 0);
// Invalid if the directory is missing, or may be searched but not read.
Descriptor openDirectory(const std::string& path);
struct stat statusOf(int fd);
struct flock rangeLock(short type, uint64_t start, uint64_t length);
// Open file description locks, which belong to a descriptor and not to a pid.
bool setLock(int fd, short type, uint64_t byte);
void unlockAll(int fd) noexcept;

}  // namespace shmsync::os
