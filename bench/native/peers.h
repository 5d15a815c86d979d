// The C and C++ locks that the core is compared with.
#pragma once

#include <absl/synchronization/mutex.h>
#include <nsync.h>

#include "contest.h"

namespace bench {

// A lock whose whole state is its Shared part.
template <Kind K, class State>
struct Plain {
  static constexpr Kind kKind = K;
  struct Shared {
    explicit Shared(const Shape&) {}
    State state{};
  };
  explicit Plain(Shared& shared) : it(shared.state) {}
  State& it;
};

struct PlainPthreadMutex {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
};

struct RobustPthreadMutex {
  RobustPthreadMutex() { initRobust(mutex); }
  pthread_mutex_t mutex;
};

template <class State>
struct PthreadMutex : Plain<Kind::kMutex, State> {
  using Plain<Kind::kMutex, State>::Plain;
  void lock() { check(pthread_mutex_lock(&this->it.mutex) == 0, "pthread_mutex_lock"); }
  void unlock() { pthread_mutex_unlock(&this->it.mutex); }
};

// Like the others, it must not let readers starve writers, which glibc's default does.
struct FairRWLock {
  pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
};

struct PthreadRWLock : Plain<Kind::kRWMutex, FairRWLock> {
  using Plain::Plain;
  void lock() { pthread_rwlock_wrlock(&it.lock); }
  void unlock() { pthread_rwlock_unlock(&it.lock); }
  void rlock() { pthread_rwlock_rdlock(&it.lock); }
  void runlock() { pthread_rwlock_unlock(&it.lock); }
};

template <Kind K>
struct Nsync : Plain<K, nsync::nsync_mu> {
  using Plain<K, nsync::nsync_mu>::Plain;
  void lock() { nsync::nsync_mu_lock(&this->it); }
  void unlock() { nsync::nsync_mu_unlock(&this->it); }
  void rlock() { nsync::nsync_mu_rlock(&this->it); }
  void runlock() { nsync::nsync_mu_runlock(&this->it); }
};

struct NsyncCounterState {
  nsync::nsync_counter counter = nsync::nsync_counter_new(0);
};

template <Kind K>
struct NsyncCounter : Plain<K, NsyncCounterState> {
  using Plain<K, NsyncCounterState>::Plain;
  void add() { nsync::nsync_counter_add(this->it.counter, 1); }
  void done() { nsync::nsync_counter_add(this->it.counter, -1); }
  void wait() { nsync::nsync_counter_wait(this->it.counter, nsync::nsync_time_no_deadline); }
};

struct AbseilState {
  // Some distributions build the library with this debugging aid switched on.
  AbseilState() { absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore); }
  absl::Mutex mutex;
};

template <Kind K>
struct Abseil : Plain<K, AbseilState> {
  using Plain<K, AbseilState>::Plain;
  void lock() { this->it.mutex.Lock(); }
  void unlock() { this->it.mutex.Unlock(); }
  void rlock() { this->it.mutex.ReaderLock(); }
  void runlock() { this->it.mutex.ReaderUnlock(); }
};

}  // namespace bench
