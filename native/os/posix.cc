// Linux and macOS: the process and its memory. Files are in posix_file.cc.
#include "posix.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>

#include <system_error>

#include "../base/error.h"

namespace shmsync::os {

void fail(const char* action, int error) {
  const bool isFull = error == ENOSPC || error == EDQUOT || error == EFBIG || error == ENOMEM;
  throw Error(isFull ? fault::kFull : fault::kAccess,
              std::string("cannot ") + action + ": " + std::generic_category().message(error));
}

uint32_t processId() { return static_cast<uint32_t>(getpid()); }
uint32_t userId() { return geteuid(); }
void yieldCpu() { sched_yield(); }

// Not this thread's affinity: a pinned waiter still gains from spinning on a holder pinned
// elsewhere.
bool isMultiprocessor() {
  static const bool answer = sysconf(_SC_NPROCESSORS_CONF) > 1;
  return answer;
}

std::byte* reserveMemory(size_t size) {
  void* base = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) fail("reserve memory");
  return static_cast<std::byte*>(base);
}

void commitMemory(std::byte* base, size_t size) {
  if (mprotect(base, size, PROT_READ | PROT_WRITE) != 0) fail("get memory");
}

void discardMemory(std::byte* start, size_t size) {
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t first = (reinterpret_cast<uintptr_t>(start) + page - 1) / page * page;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(start) + size) / page * page;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

void* findHostSymbol(const char* name) { return dlsym(RTLD_DEFAULT, name); }

}  // namespace shmsync::os
