// What the tests share. Data under a lock is plain memory, so that ThreadSanitizer reports a lock
// that does not order its holders.
#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <thread>

#include "../../native/core/recovery/recovery.h"
#include "../../native/core/space/directory.h"
#include "../../native/core/space/process_cells.h"
#include "../../native/core/space/settings.h"
#include "driver.h"

namespace shmsync::test {

constexpr int kThreads = 4;
constexpr int kRounds = 1000;
constexpr Nanos kBriefly = 5 * kMillisecond;

// A path with nothing at it, before and after.
class TempFile {
 public:
  ~TempFile() { std::filesystem::remove(options.path); }
  std::shared_ptr<Region> open() const { return openRegion(options); }

  const RegionOptions options{.path = (std::filesystem::temp_directory_path() /
                                       ("shmsync-test-" + std::to_string(os::randomBits())))
                                          .string()};
};

// A test that makes one runs twice: in process memory, and in a region.
class Fixture {
 public:
  Fixture() {
    SUBCASE("in process memory") { space_ = processSpace(); }
    SUBCASE("in a region") {
      space_ = file_.emplace().open();
      // ThreadSanitizer takes two mappings of one word for two words, so all growth comes first.
      space_->makeRoom(0, 1 << 20);
    }
  }

  Ref make(Kind kind, uint64_t size = kBlockSize) {
    const std::string name = std::to_string(cells_.size());
    std::vector<uint64_t>& memory = cells_.emplace_back(wordsFor(size));
    return file_ ? findOrMakeObject(*space_, name, {kind, size, {}}).ref
                 : reinterpret_cast<Ref>(memory.data());
  }
  // For a kind with bulk storage.
  Ref makeStored(Kind kind, uint64_t size, uint64_t setting = 0) {
    const Ref ref = file_ ? make(kind, size)
                          : reinterpret_cast<Ref>(
                                stored_.emplace_back(makeProcessCell(*space_, kind, size)).get());
    StorageCell& cell = space_->cell<StorageCell>(ref);
    cell.kind.store(kind);
    askForSettings(*join(), cell, {{}, {setting}, false});
    return ref;
  }
  std::shared_ptr<Member> join(uint32_t number = 0) const {
    return std::make_shared<Member>(space_, number);
  }
  Space& space() const { return *space_; }

 private:
  std::optional<TempFile> file_;
  std::deque<std::vector<uint64_t>> cells_;
  std::shared_ptr<Space> space_;
  std::vector<std::shared_ptr<std::byte>> stored_;
};

// Threads that each join the space, and leave it when their function returns.
class Crowd {
 public:
  explicit Crowd(const Fixture& fixture) : fixture_(fixture) {}
  ~Crowd() { finish(); }

  template <class Body>
  Crowd& start(Body body, int count = 1) {
    while (count-- > 0) {
      threads_.emplace_back([this, body, number = ++started_] { body(*fixture_.join(number)); });
    }
    return *this;
  }
  void finish() {
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
  }

 private:
  const Fixture& fixture_;
  uint32_t started_ = 0;
  std::vector<std::thread> threads_;
};

// The number under which a thread joined. A Crowd counts from 1.
inline uint32_t numberOf(Identity identity) { return static_cast<uint32_t>(identity); }
inline uint32_t numberOf(Member& member) { return numberOf(member.slot().identity.load()); }

template <class Condition>
void until(Condition condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

inline void untilWaiting(Member& member, Ref ref, Role role, int count = 1) {
  until([&] {
    int found = 0;
    WaitList(member, listIdOf(ref, role)).forEach([&](const RecordSnapshot&) { found++; });
    return found == count;
  });
}

// Reads, lets others run, and writes, so that a second holder would lose a count even on one CPU.
inline void increment(int& counter) {
  const int seen = counter;
  if (seen % 256 == 0) os::yieldCpu();
  counter = seen + 1;
}

// The code of the Error that `action` throws.
template <class Action>
std::string faultOf(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code;
  }
  return "none";
}

}  // namespace shmsync::test
