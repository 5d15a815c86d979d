// The work and the Linux calls behind both native parts of the benchmarks. Any failure ends the
// run.
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace bench {

// Burns CPU without touching shared memory or the clock.
inline void spin(int turns) {
  uint32_t state = 1;
  for (int turn = 0; turn < turns; turn++) {
    state = state * 1664525 + 1013904223;
    asm volatile("" : "+r"(state));
  }
}

inline void check(bool succeeded, const char* what) {
  if (succeeded) return;
  fprintf(stderr, "benchmark failed: %s\n", what);
  _exit(1);
}

// Deals contenders round the CPUs that the calling thread may use.
inline int cpuFor(int contender) {
  cpu_set_t allowed;
  check(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "sched_getaffinity");
  int skip = contender % CPU_COUNT(&allowed);
  for (int cpu = 0;; cpu++) {
    if (CPU_ISSET(cpu, &allowed) && skip-- == 0) return cpu;
  }
}

inline void pin(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  check(sched_setaffinity(0, sizeof only, &only) == 0, "sched_setaffinity");
}

inline void dieWithParent() { check(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0, "prctl"); }

// May return early.
inline void sleepWhile(void* word, int expected) {
  syscall(SYS_futex, word, FUTEX_WAIT, expected, nullptr);
}

inline void wakeAll(void* word) { syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX); }

inline void initRobust(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  check(pthread_mutex_init(&mutex, &attributes) == 0, "pthread_mutex_init");
}

}  // namespace bench
