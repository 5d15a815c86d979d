// The core as a C++ program would use it. The core has only the slow paths: the fast ones here are
// those of lib/, and must change when they do. They differ in one way: the RWMutex's look before
// they swap, which in JavaScript would cost as much as the swap.
#pragma once

#include "../../native/core/primitives/rw_mutex.h"
#include "../../native/core/primitives/wait_group.h"
#include "../../native/core/recovery/recovery.h"
#include "../../native/core/space/directory.h"
#include "contest.h"

namespace bench {

// One thread's hold on a primitive: in this process's memory for threads, in a region for
// processes.
template <class Cell, shmsync::Kind kRegionKind>
class Seat {
 public:
  struct Shared {
    explicit Shared(const Shape& shape) : shape(shape) {}
    Cell cell{};
    alignas(128) const Shape& shape;
  };

  explicit Seat(Shared& shared)
      : member_(spaceFor(shared.shape), 0),
        ref_(shared.shape.processes
                 ? findOrMakeObject(member_.space(), "lock", {kRegionKind, sizeof(Cell), {}}).ref
                 : reinterpret_cast<shmsync::Ref>(&shared.cell)),
        word_(member_.space().template cell<Cell>(ref_).word) {}

 protected:
  template <class Wait, class... Arguments>
  [[gnu::noinline]] void block(Arguments... arguments) {
    using shmsync::Status;
    Wait wait({member_, shmsync::Mode::kUntimed, shmsync::kJustArrived}, ref_, arguments...);
    Status status = wait.start();
    while (status == Status::kPending) status = wait.sleep(shmsync::kForever);
    wait.leave();
    check(status == Status::kDone, "a wait failed");
  }

  shmsync::Member member_;
  const shmsync::Ref ref_;
  shmsync::Shared<uint32_t>& word_;

 private:
  static std::shared_ptr<shmsync::Space> spaceFor(const Shape& shape) {
    if (!shape.processes) return shmsync::processSpace();
    return shmsync::openRegion(shmsync::RegionOptions{shape.directory + "/region"});
  }
};

template <class Core, shmsync::Kind kRegionKind>
class OurLock : public Seat<shmsync::MutexCell, kRegionKind> {
 public:
  using Seat<shmsync::MutexCell, kRegionKind>::Seat;

  void lock() {
    if (!swap(0, hold_)) this->template block<shmsync::LockWaitFor<Core>>(false);
  }
  void unlock() {
    if (!swap(hold_, 0)) check(core_.unlock(false) == shmsync::Release::kReleased, "unlock");
  }

 protected:
  Core core_{this->member_, this->ref_};

 private:
  // One atomic step while the flags stay as last seen, and a second when they change.
  bool swap(uint32_t from, uint32_t to) {
    if (this->word_.cas(guess_ | from, guess_ | to)) return true;
    const uint32_t flags = this->word_.load() ^ from;
    if (flags != 0 && flags != (Core::kWaiters | Core::kWoken)) return false;
    guess_ = flags;
    return this->word_.cas(flags | from, flags | to);
  }

  const uint32_t hold_ = Core::kLocked | this->member_.id() << Core::kOwnerShift;
  uint32_t guess_ = 0;
};

struct OurMutex : OurLock<shmsync::Mutex, shmsync::Kind::kMutex> {
  static constexpr Kind kKind = Kind::kMutex;
  using OurLock::OurLock;
};

class OurRWMutex : public OurLock<shmsync::RWMutex, shmsync::Kind::kRWMutex> {
 public:
  static constexpr Kind kKind = Kind::kRWMutex;
  using OurLock::OurLock;

  void lock() {
    if (word_.load() != shmsync::Mutex::kReaders || !core_.tryFastLock(false)) OurLock::lock();
  }
  void rlock() {
    if (leaseWord_.load() == 0 && leaseWord_.cas(0, shmsync::Lease::kOne)) return;
    if (!core_.tryFastReadLock(lease_)) block<shmsync::ReadWait>(link_, true);
  }
  void runlock() {
    if (!leaseWord_.cas(shmsync::Lease::kOne, 0)) core_.runlock(lease_);
  }

 private:
  const shmsync::Link link_ =
      shmsync::Lease::open(member_, listIdOf(ref_, shmsync::Role::kReadHold));
  const shmsync::Lease lease_{member_, link_};
  shmsync::Shared<uint32_t>& leaseWord_ = member_.space().block<shmsync::Record>(link_).lease;
};

template <Kind K>
class OurWaitGroup : public Seat<shmsync::WaitGroupCell, shmsync::Kind::kWaitGroup> {
 public:
  static constexpr Kind kKind = K;
  using Seat::Seat;

  void add() { change(1); }
  void done() { change(-1); }
  void wait() {
    if (!core_.isIdle()) block<shmsync::GroupWait>(core_.drawTicket());
  }

 private:
  void change(int delta) {
    using shmsync::WaitGroup;
    uint32_t word = guess_;
    for (int tries = 0; tries < 2; tries++, word = word_.load()) {
      guess_ = word + delta * WaitGroup::kOne;
      if (word == WaitGroup::kWaiters || guess_ == WaitGroup::kWaiters) break;
      if (word_.cas(word, guess_)) return;
    }
    check(core_.add(delta), "the count left its range");
  }

  uint32_t guess_ = 0;
  shmsync::WaitGroup core_{member_, ref_};
};

}  // namespace bench
