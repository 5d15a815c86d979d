// Puts the built addon's clock under a test's control, by redirecting two of its imports. While the
// clock is held, the addon's sleeps end only by a wake-up or because the test has moved the clock.
// clock.mjs is the interface. Linux only.
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <node_api.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <atomic>

namespace {

constexpr int64_t kSecond = 1'000'000'000;
// A held clock creeps by this much at each reading, so that spins end and arrivals have an order.
constexpr int64_t kNanosPerReading = 5;
constexpr size_t kPage = 4096;

// A file that all the processes of a test map. clock.mjs knows the order of the 64-bit fields.
struct Clock {
  std::atomic<int64_t> heldUntil;  // a real time, so that a test that hangs lets go in the end
  std::atomic<int64_t> time;
  std::atomic<int64_t> moves;
  std::atomic<int64_t> delaysWakeUps;
  std::atomic<int64_t> blockedThreads;
  std::atomic<int64_t> wakeUps;
  std::atomic<int64_t> blockingSleeps;
  // Counted by the word's offset in its page, which is the same in every process.
  std::atomic<uint32_t> wakeUpsAt[kPage / 4];
};

Clock* shared;
thread_local bool runsJavaScript = false;
thread_local int64_t movesSeen = 0;

bool isHeld() {
  timespec real;
  clock_gettime(CLOCK_MONOTONIC, &real);
  return real.tv_sec * kSecond + real.tv_nsec < shared->heldUntil;
}

int readClock(clockid_t id, timespec* result) {
  if (id != CLOCK_MONOTONIC || !isHeld()) return clock_gettime(id, result);
  const int64_t time = shared->time += kNanosPerReading;
  *result = {time / kSecond, time % kSecond};
  return 0;
}

// It sleeps on a count of wake-ups. Sleeping on the word itself would see the word change, and so
// hide a wake-up that was never sent.
void sleepWhileHeld(const std::atomic<uint32_t>& word, uint32_t expected,
                    std::atomic<uint32_t>& wakeUps) {
  const uint32_t before = wakeUps;
  if (word == expected && shared->moves == movesSeen) {
    const auto isOver = [&] {
      return (wakeUps != before || shared->moves != movesSeen) &&
             !(runsJavaScript && shared->delaysWakeUps);
    };
    shared->blockedThreads += runsJavaScript;
    shared->blockingSleeps += runsJavaScript;
    const timespec slice = {0, 1'000'000};
    while (isHeld() && !isOver()) syscall(SYS_futex, &wakeUps, FUTEX_WAIT, wakeUps.load(), &slice);
    shared->blockedThreads -= runsJavaScript;
  }
  movesSeen = shared->moves;
}

long callSystem(long number, long address, long operation, long value, long d, long e, long f) {
  if (number == SYS_futex) {
    std::atomic<uint32_t>& wakeUps = shared->wakeUpsAt[address % kPage / 4];
    const int command = operation & FUTEX_CMD_MASK;
    if (command == FUTEX_WAKE) {
      shared->wakeUps++;
      wakeUps++;
      syscall(SYS_futex, &wakeUps, FUTEX_WAKE, INT32_MAX);
    } else if (command == FUTEX_WAIT && isHeld()) {
      sleepWhileHeld(*reinterpret_cast<std::atomic<uint32_t>*>(address), value, wakeUps);
      return 0;
    }
  }
  return syscall(number, address, operation, value, d, e, f);
}

// If `object` is the addon, points its import of `name` at `replacement`.
bool redirect(const dl_phdr_info& object, const char* name, void* replacement) {
  if (!strstr(object.dlpi_name, "shmsync.")) return false;
  uintptr_t tags[DT_JMPREL + 1] = {};
  for (int i = 0; i < object.dlpi_phnum; i++) {
    if (object.dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    auto* entry = reinterpret_cast<ElfW(Dyn)*>(object.dlpi_addr + object.dlpi_phdr[i].p_vaddr);
    for (; entry->d_tag != DT_NULL; entry++) {
      if (entry->d_tag <= DT_JMPREL) tags[entry->d_tag] = entry->d_un.d_ptr;
    }
  }
  // glibc has added the load address to these, and musl has not.
  const auto table = [&](int tag) {
    return tags[tag] < object.dlpi_addr ? tags[tag] + object.dlpi_addr : tags[tag];
  };
  const auto* imports = reinterpret_cast<ElfW(Rela)*>(table(DT_JMPREL));
  const auto* symbols = reinterpret_cast<ElfW(Sym)*>(table(DT_SYMTAB));
  const auto* names = reinterpret_cast<char*>(table(DT_STRTAB));
  for (size_t i = 0; i < tags[DT_PLTRELSZ] / sizeof *imports; i++) {
    if (strcmp(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, name) != 0) continue;
    const uintptr_t slot = object.dlpi_addr + imports[i].r_offset;
    const uintptr_t pageSize = getpagesize();
    mprotect(reinterpret_cast<void*>(slot / pageSize * pageSize), pageSize, PROT_READ | PROT_WRITE);
    *reinterpret_cast<void**>(slot) = replacement;
    return true;
  }
  return false;
}

bool mapAndRedirect(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT, 0600);
  if (file < 0 || ftruncate(file, sizeof(Clock)) != 0) return false;
  void* memory = mmap(nullptr, sizeof(Clock), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED) return false;
  shared = static_cast<Clock*>(memory);
  const auto redirectBoth = [](dl_phdr_info* object, size_t, void*) -> int {
    return redirect(*object, "clock_gettime", reinterpret_cast<void*>(readClock)) &&
           redirect(*object, "syscall", reinterpret_cast<void*>(callSystem));
  };
  return dl_iterate_phdr(redirectBoth, nullptr);
}

// attach(path): has this process follow the clock in that file. The first path stands for good.
napi_value attach(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value value;
  char path[4096];
  napi_get_cb_info(env, info, &count, &value, nullptr, nullptr);
  napi_get_value_string_utf8(env, value, path, sizeof path, nullptr);
  static const bool isAttached = mapAndRedirect(path);
  runsJavaScript = true;
  if (!isAttached) napi_throw_error(env, nullptr, "cannot redirect the addon's clock and futexes");
  return nullptr;
}

// fields(): the clock's memory.
napi_value fields(napi_env env, napi_callback_info) {
  napi_value buffer;
  napi_create_external_arraybuffer(env, shared, sizeof(Clock), nullptr, nullptr, &buffer);
  return buffer;
}

}  // namespace

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {{.utf8name = "attach", .method = attach},
                                                {.utf8name = "fields", .method = fields}};
  napi_define_properties(env, exports, 2, functions);
  return exports;
}
