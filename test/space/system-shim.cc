// Preloaded into a process, this makes Linux answer as other file systems and systems do. Each
// behaviour is switched on by a variable in the environment.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

extern "C" {

// SHIM_NO_FALLOCATE: the file system cannot allocate.
int fallocate64(int fd, int mode, off64_t offset, off64_t length) {
  if (!getenv("SHIM_NO_FALLOCATE")) return syscall(SYS_fallocate, fd, mode, offset, length);
  errno = EOPNOTSUPP;
  return -1;
}
int fallocate(int, int, off_t, off_t) __attribute__((alias("fallocate64")));

// SHIM_AFTER_APPEND: the first append writes one page, and then the process gets this signal.
ssize_t write(int fd, const void* bytes, size_t size) {
  static bool hasSignalled = false;
  const char* signal = getenv("SHIM_AFTER_APPEND");
  if (!signal || hasSignalled || size <= 4096 || !(fcntl(fd, F_GETFL) & O_APPEND)) {
    return syscall(SYS_write, fd, bytes, size);
  }
  hasSignalled = true;
  const ssize_t written = syscall(SYS_write, fd, bytes, 4096);
  kill(getpid(), atoi(signal));
  return written;
}

// SHIM_FILE_SYSTEM: the magic number of every file system.
int fstatfs64(int fd, struct statfs64* system) {
  const int result = syscall(SYS_fstatfs, fd, system);
  if (const char* magic = getenv("SHIM_FILE_SYSTEM")) system->f_type = strtol(magic, nullptr, 0);
  return result;
}
int fstatfs(int fd, struct statfs* system) {
  return fstatfs64(fd, reinterpret_cast<struct statfs64*>(system));
}

// SHIM_LONG_SLEEPS: a sleep lasts 100 ms at least, and adds a byte to the file of this name.
int nanosleep(const timespec* asked, timespec* left) {
  timespec time = *asked;
  if (const char* log = getenv("SHIM_LONG_SLEEPS")) {
    if (time.tv_sec == 0 && time.tv_nsec < 100'000'000) time.tv_nsec = 100'000'000;
    FILE* file = fopen(log, "a");
    fputc('.', file);
    fclose(file);
  }
  return syscall(SYS_nanosleep, &time, left);
}

// SHIM_RENUMBER: "FROM TO". The file whose inode number is FROM appears to have TO.
static int renumber(long result, void* status) {
  unsigned long from, to;
  const char* rule = getenv("SHIM_RENUMBER");
  ino_t& inode = static_cast<struct stat*>(status)->st_ino;
  if (result == 0 && rule && sscanf(rule, "%lu %lu", &from, &to) == 2 && inode == from) inode = to;
  return result;
}
#define DEFINE_STAT(suffix)                                                      \
  int fstat##suffix(int fd, struct stat##suffix* status) {                       \
    return renumber(syscall(SYS_fstat, fd, status), status);                     \
  }                                                                              \
  int stat##suffix(const char* path, struct stat##suffix* status) {              \
    return renumber(syscall(SYS_newfstatat, AT_FDCWD, path, status, 0), status); \
  }
DEFINE_STAT()
DEFINE_STAT(64)
}
