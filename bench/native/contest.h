// One timed run of pinned contenders on one lock. native/go/main.go is the same program in Go.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "system.h"

namespace bench {

constexpr int kMaxContenders = 1024;
constexpr size_t kMaxWaits = 8192;

// src/cases/native.ts explains the fields.
struct Shape {
  bool processes;
  int contenders, inside, outside, writeEvery, yieldEvery, stride, windowMs;
  std::string directory;
};

// The kinds of primitive, which a lock's class names as its kKind. Each class has a Shared part,
// made once, and is itself made in each contender, from that part.
enum class Kind { kMutex, kRWMutex, kAddDone, kWait };

struct alignas(128) Tally {
  uint64_t operations, writes;
  size_t timed;
  int64_t waits[kMaxWaits];
};

template <class Lock>
struct Arena {
  explicit Arena(const Shape& shape) : lock(shape) {}

  alignas(128) std::atomic<int> ready{0}, gate{0};
  alignas(128) std::atomic<bool> stop{false};
  alignas(128) typename Lock::Shared lock;
  // Equal whenever no writer is inside.
  alignas(128) volatile uint64_t first = 0, second = 0;
  Tally tallies[kMaxContenders];
};

inline int64_t nowNs() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

// True on every nth call, or never if n is 0.
class Every {
 public:
  Every(int n, int offset) : n_(n), left_(n > 0 ? offset % n + 1 : INT64_MAX) {}
  bool operator()() {
    if (--left_ != 0) return false;
    left_ = n_;
    return true;
  }

 private:
  const int n_;
  int64_t left_;
};

template <class Lock>
void contend(Arena<Lock>& arena, const Shape shape, int index, int cpu) {
  pin(cpu);
  Lock lock(arena.lock);
  Tally& tally = arena.tallies[index];
  const int inside = shape.inside, outside = shape.outside;
  Every isTimed(shape.stride, 7919 * (index + 1)), isWrite(shape.writeEvery, index),
      yields(shape.yieldEvery, index);
  uint64_t operations = 0, writes = 0;
  int64_t askedAt = 0;

  const auto entered = [&] {
    if (askedAt != 0 && tally.timed < kMaxWaits) tally.waits[tally.timed++] = nowNs() - askedAt;
  };
  const auto write = [&] {
    entered();
    const uint64_t next = arena.second + 1;
    arena.first = next;
    spin(inside);
    arena.second = next;
    writes++;
  };
  const auto read = [&] {
    entered();
    const uint64_t first = arena.first;
    spin(inside);
    check(arena.second == first, "a reader met a writer");
  };

  arena.ready++;
  while (arena.gate == 0) sleepWhile(&arena.gate, 0);
  for (; !arena.stop.load(std::memory_order_relaxed); operations++) {
    askedAt = isTimed() ? nowNs() : 0;
    if constexpr (Lock::kKind == Kind::kAddDone) {
      lock.add(), read(), lock.done();
    } else if constexpr (Lock::kKind == Kind::kWait) {
      lock.wait(), read();
    } else if (Lock::kKind == Kind::kMutex || isWrite()) {
      lock.lock(), write(), lock.unlock();
    } else if constexpr (Lock::kKind == Kind::kRWMutex) {
      lock.rlock(), read(), lock.runlock();
    }
    yields() ? void(sched_yield()) : spin(outside);
  }
  // The last to finish waits for the group: a count that is wrong never comes back to zero.
  if constexpr (Lock::kKind == Kind::kAddDone) {
    if (--arena.ready == 0) lock.wait();
  }
  tally.operations = operations - (operations > 0);  // the last ended after the window
  tally.writes = writes;
}

inline double cpuMs() {
  double total = 0;
  for (int who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage;
    getrusage(who, &usage);
    for (timeval time : {usage.ru_utime, usage.ru_stime}) {
      total += time.tv_sec * 1e3 + time.tv_usec / 1e3;
    }
  }
  return total;
}

inline void printReports(const Tally* tallies, int contenders) {
  for (int index = 0; index < contenders; index++) {
    const Tally& tally = tallies[index];
    printf(R"(%s{"operations":%lu,"writes":%lu,"waits":[)", index ? "," : "", tally.operations,
           tally.writes);
    for (size_t n = 0; n < tally.timed; n++) printf("%s%g", n ? "," : "", tally.waits[n] / 1e6);
    printf("]}");
  }
}

// Prints the outcome as JSON.
template <class Lock>
void run(const Shape& shape) {
  void* memory =
      mmap(nullptr, sizeof(Arena<Lock>), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  check(memory != MAP_FAILED, "mmap");
  auto& arena = *new (memory) Arena<Lock>(shape);

  std::vector<std::thread> threads;
  for (int index = 0; index < shape.contenders; index++) {
    if (!shape.processes) {
      threads.emplace_back(contend<Lock>, std::ref(arena), shape, index, cpuFor(index));
    } else if (fork() == 0) {
      dieWithParent();
      contend(arena, shape, index, cpuFor(index));
      _exit(0);
    }
  }
  while (arena.ready < shape.contenders) usleep(200);

  const double cpuBefore = cpuMs();
  const int64_t start = nowNs();
  arena.gate = 1;
  wakeAll(&arena.gate);
  usleep(shape.windowMs * 1000);
  arena.stop = true;
  const double elapsedMs = (nowNs() - start) / 1e6;
  for (std::thread& thread : threads) thread.join();
  for (int status; ::wait(&status) > 0;) check(status == 0, "a contender failed");

  printf(R"({"elapsedMs":%f,"cpuMs":%f,"counter":%lu,"reports":[)", elapsedMs, cpuMs() - cpuBefore,
         arena.second);
  printReports(arena.tallies, shape.contenders);
  puts("]}");
}

}  // namespace bench
