// Windows: the clock, memory and sleeping. Files are in windows_file.cc.
#include "os.h"
#include "windows_support.h"

// These need <windows.h> first.
#include <bcrypt.h>
#include <userenv.h>

#include <algorithm>
#include <array>
#include <new>

#include "../base/error.h"

namespace shmsync::os {
namespace {

// Node unloads an addon when the last worker that loaded it ends, while buffers and threads that
// need its code may live on.
[[maybe_unused]] const bool kStaysLoaded = [] {
  HMODULE self;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                            reinterpret_cast<LPCWSTR>(&kStaysLoaded), &self) != 0;
}();

// Rounds up, so that a short sleep does not become a spin.
DWORD toMilliseconds(Nanos timeout) {
  if (timeout <= 0) return 0;
  return static_cast<DWORD>(std::min<Nanos>((timeout - 1) / kMillisecond + 1, INFINITE - 1));
}

// As fs.realpathSync.native() does. Leaves alone a path that is missing or is not on a drive.
std::wstring resolveLinks(const std::wstring& path) {
  const HANDLE opened =
      CreateFileW(path.c_str(), 0, 0, nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (opened == INVALID_HANDLE_VALUE) return path;
  const Handle directory(opened);
  constexpr DWORD kCapacity = 1024;
  constexpr DWORD kPrefix = 4;  // two backslashes, a question mark and another backslash
  std::array<wchar_t, kCapacity> buffer;
  const DWORD length = GetFinalPathNameByHandleW(opened, buffer.data(), kCapacity, VOLUME_NAME_DOS);
  if (length < kPrefix + 2 || length >= kCapacity || buffer[kPrefix + 1] != L':') return path;
  return {buffer.data() + kPrefix, length - kPrefix};
}

}  // namespace

Nanos now() {
  static const int64_t ticksPerSecond = [] {
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    return frequency.QuadPart;
  }();
  constexpr Nanos kSecond = 1000 * kMillisecond;
  LARGE_INTEGER ticks;
  QueryPerformanceCounter(&ticks);
  return ticks.QuadPart / ticksPerSecond * kSecond +
         ticks.QuadPart % ticksPerSecond * kSecond / ticksPerSecond;
}

uint32_t processId() { return GetCurrentProcessId(); }

bool isFirstThread() { return false; }

// The last part of a SID tells apart the users of one machine or domain.
uint32_t userId() {
  return *GetSidSubAuthority(userSid(), *GetSidSubAuthorityCount(userSid()) - 1);
}

uint64_t randomBits() {
  uint64_t bits;
  if (BCryptGenRandom(nullptr, reinterpret_cast<PUCHAR>(&bits), sizeof bits,
                      BCRYPT_USE_SYSTEM_PREFERRED_RNG) != 0) {
    throw Error(fault::kAccess, "the system gave no random bytes");
  }
  return bits;
}

bool isMultiprocessor() {
  static const bool several = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) > 1;
  return several;
}

void yieldCpu() { SwitchToThread(); }

// WaitOnAddress does not reach other processes, so each word of a region has a named auto-reset
// event. The waker changes the word and then sets the event; the sleeper opens the event and then
// reads the word. Either it sees the change or it finds the event set. An event that stays set
// because nobody slept costs one early return.
struct Futexes::State {
  static constexpr uint32_t kWords = 4096;

  // Global names reach services and other login sessions, and need no privilege for an event. The
  // file says who shares a region, so any signed-in user may wait on and set its events (0x100002).
  explicit State(uint64_t scope)
      : prefix(L"Global\\shmsync-" + std::to_wstring(scope) + L"-"),
        security(L"D:(A;;0x100002;;;AU)(A;;0x100002;;;SY)") {}

  ~State() {
    for (HANDLE event : events) {
      if (event) CloseHandle(event);
    }
  }

  // Null if the system has no more handles to give.
  HANDLE event(uint32_t index) {
    HANDLE known = events.at(index).load(std::memory_order_acquire);
    if (known) return known;
    Handle opened(CreateEventExW(security.attributes(), (prefix + std::to_wstring(index)).c_str(),
                                 0, SYNCHRONIZE | EVENT_MODIFY_STATE));
    // A thread's notifier may be opening the same event.
    return events[index].compare_exchange_strong(known, opened.get()) ? opened.release() : known;
  }

  const std::wstring prefix;
  Security security;
  std::array<std::atomic<HANDLE>, kWords> events{};
};

Futexes::Futexes(uint64_t scope) : state_(scope ? std::make_unique<State>(scope) : nullptr) {}

Futexes::~Futexes() = default;

void Futexes::wait(std::atomic<uint32_t>& word, uint32_t index, uint32_t expected, Nanos timeout) {
  if (!state_) {
    WaitOnAddress(&word, &expected, sizeof expected, toMilliseconds(timeout));
    return;
  }
  const HANDLE event = state_->event(index);
  if (word.load() != expected) return;
  if (event) {
    WaitForSingleObject(event, toMilliseconds(timeout));
  } else {
    Sleep(toMilliseconds(std::min(timeout, kMillisecond)));
  }
}

// Neither call says whether anybody was asleep.
bool Futexes::wake(std::atomic<uint32_t>& word, uint32_t index) {
  if (!state_) {
    WakeByAddressSingle(&word);
  } else if (const HANDLE event = state_->event(index)) {
    SetEvent(event);
  }
  return false;
}

std::byte* reserveMemory(size_t size) {
  void* base = VirtualAlloc(nullptr, size, MEM_RESERVE, PAGE_READWRITE);
  if (!base) fail("reserve memory");
  return static_cast<std::byte*>(base);
}

void discardMemory(std::byte* start, size_t size) {
  constexpr uintptr_t kPage = 4096;
  const uintptr_t first = (reinterpret_cast<uintptr_t>(start) + kPage - 1) / kPage * kPage;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(start) + size) / kPage * kPage;
  if (first < end)
    VirtualAlloc(reinterpret_cast<void*>(first), end - first, MEM_RESET, PAGE_READWRITE);
}

void commitMemory(std::byte* base, size_t size) {
  if (!VirtualAlloc(base, size, MEM_COMMIT, PAGE_READWRITE)) fail("get memory");
}

// The profile comes from the registry. %LOCALAPPDATA% and %TEMP% differ between launchers.
std::string namedRegionDirectory() {
  std::array<wchar_t, MAX_PATH> profile;
  DWORD size = MAX_PATH;
  if (!GetUserProfileDirectoryW(processToken().get(), profile.data(), &size)) {
    fail("find the user's profile");
  }
  const std::wstring directory = std::wstring(profile.data()) + L"\\AppData\\Local\\shmsync";
  // If this fails, making a region in it reports why.
  CreateDirectoryW(directory.c_str(), nullptr);
  return toUtf8(resolveLinks(directory));
}

void* findHostSymbol(const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(nullptr), name));
}

}  // namespace shmsync::os
