// What the core needs of an operating system. The build picks one implementation.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#elif defined(_M_ARM64)
#include <intrin.h>
#endif

namespace shmsync {

using Nanos = int64_t;
constexpr Nanos kMicrosecond = 1'000;
constexpr Nanos kMillisecond = 1'000'000;
constexpr Nanos kForever = INT64_MAX;

namespace os {

// A clock that never steps and that every process on the host shares.
Nanos now();
uint32_t processId();
// Whether this is the thread that the process began with. False if the system cannot tell.
bool isFirstThread();
uint32_t userId();
uint64_t randomBits();
// Whether the host has a second CPU, on which a holder can run while we spin.
bool isMultiprocessor();
void yieldCpu();

inline void pause() {
#if defined(__x86_64__) || defined(_M_X64)
  _mm_pause();
#elif defined(_M_ARM64)
  __yield();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Starts to bring memory into the cache. Any address will do.
inline void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address);
#elif defined(_M_X64)
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#endif
}

// Sleeping on, and waking, the words of one space. Each word has at most one sleeper, and an
// `index` that is the same in every process, for systems that need a kernel object per word.
class Futexes {
 public:
  // `scope` names the region that the words lie in, or is 0 for this process's memory.
  explicit Futexes(uint64_t scope);
  ~Futexes();
  // Sleeps for up to `timeout` while the word equals `expected`. May return early for no reason.
  void wait(std::atomic<uint32_t>& word, uint32_t index, uint32_t expected, Nanos timeout);
  // True only if a sleeper was woken for certain, which proves that it was alive.
  bool wake(std::atomic<uint32_t>& word, uint32_t index);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Zeroed private memory, never freed, that costs nothing until a prefix of it is committed.
std::byte* reserveMemory(size_t size);
void commitMemory(std::byte* base, size_t size);
// Lets the system take back the whole pages in a committed range. They stay usable, with any bytes.
void discardMemory(std::byte* start, size_t size);

#ifdef _WIN32
constexpr const char* kPathSeparators = "\\/";
constexpr bool kMapsPastEnd = false;
#else
constexpr const char* kPathSeparators = "/";
// Whether a mapping may be longer than its file, and shows what the file gains later.
constexpr bool kMapsPastEnd = true;
#endif

// The directory that holds named regions. It does not depend on the environment, and its path has
// no links in it.
std::string namedRegionDirectory();

// What the running program or its libraries export under `name`, or null.
void* findHostSymbol(const char* name);

template <class Function>
Function* findHostFunction(const char* name) {
  return reinterpret_cast<Function*>(findHostSymbol(name));
}

enum class LockMode { kShared, kExclusive };

// An open regular file on a local file system. Children do not inherit it. Failures throw Error.
class File {
 public:
  // Null if there is no such file. With `mustOwn`, refuses a link or another user's file.
  static std::unique_ptr<File> open(const std::string& path, bool mustOwn);
  // Null if the file exists already.
  static std::unique_ptr<File> create(const std::string& path, uint32_t mode);
  ~File();
  // The same for two paths only if they lead to one file. Empty if the path leads nowhere.
  static std::string identify(const std::string& path);

  // What identify() gives for a path that leads to this file.
  std::string identity() const;
  uint64_t size() const;
  // Whether the path still leads to this file.
  bool isLinked() const;
  void unlink();
  // Unlinks whatever file is at the path, even one that the caller may not open.
  static void discard(const std::string& path);
  // Writes this file to its disk, gives it the permissions of `old`, and moves it to the path of
  // `old` in one step. Neither is of any use afterwards. Throws if a user of `old` would lose it.
  void replace(File& old);
  size_t readStart(void* bytes, size_t size) const;
  void writeStart(const void* bytes, size_t size);
  void makeEmpty();
  // Extends the file to at least `size`, with storage behind every byte so that touching a mapped
  // page cannot fault. Never shrinks it, whoever else is extending it.
  void allocate(uint64_t size);
  // Maps the first `size` bytes. The mapping outlives the File and keeps none of its locks.
  std::shared_ptr<std::byte> map(uint64_t size);

  // Locks on numbered tokens, which belong to this File and end with it or with its process.
  // Asking for the other mode of a held token may give it up.
  bool tryLock(uint64_t token, LockMode mode);
  void unlock(uint64_t token);
  // Only for tokens that are locked exclusively. Asking may make another's tryLock fail.
  bool isLockedByOthers(uint64_t token) const;
  // A descriptor that keeps those locks alive in a child that is given it, or -1 on Windows.
  int lockDescriptor() const;

  // Marks the path as in use for this file, in a way that outlasts or prevents the deletion or
  // renaming of the file and of each directory above it. False if it is pinned for another file.
  bool pinPath();
  void unpinPath();
  // Whether somebody has pinned `path` for a file other than `current`, which may be null.
  static bool isPathPinnedElsewhere(const std::string& path, const File* current);

 private:
  struct State;
  explicit File(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace os
}  // namespace shmsync
