// The core's entry points, called as native/binding calls them. The package reaches them only when
// its fast paths, which are in JavaScript, fail. Here every operation goes through them.
#pragma once

#include "../../native/core/primitives/rw_mutex.h"
#include "../../native/core/primitives/wait_group.h"
#include "../../native/core/recovery/recovery.h"
#include "../../native/core/space/directory.h"
#include "contest.h"

namespace bench {

// One thread's access to a primitive: in this process's memory for threads, in a region for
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
                 : reinterpret_cast<shmsync::Ref>(&shared.cell)) {}

 protected:
  template <class Wait, class... Arguments>
  void block(Arguments... arguments) {
    using shmsync::Status;
    Wait wait({member_, shmsync::Mode::kUntimed, shmsync::kJustArrived}, ref_, arguments...);
    Status status = wait.start();
    while (status == Status::kPending) status = wait.sleep(shmsync::kForever);
    wait.leave();
    check(status == Status::kDone, "a wait failed");
  }

  shmsync::Member member_;
  const shmsync::Ref ref_;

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

  // A blocking wait counts as a clash with another thread, so it comes only after a failed try.
  void lock() {
    if (!shmsync::tryLockForGood<Core>(this->member_, this->ref_))
      this->template block<shmsync::LockWaitFor<Core>>(false);
  }
  void unlock() { check(core().unlock(false) == shmsync::Release::kReleased, "unlock"); }

 protected:
  Core core() { return {this->member_, this->ref_}; }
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
    if (!core().tryFastLock(false)) OurLock::lock();
  }
  void rlock() {
    if (!core().tryFastReadLock({member_, lease_})) block<shmsync::ReadWait>(lease_, true);
  }
  void runlock() { core().runlock({member_, lease_}); }

 private:
  const shmsync::Link lease_ =
      shmsync::Lease::open(member_, listIdOf(ref_, shmsync::Role::kReadHold));
};

template <Kind K>
class OurWaitGroup : public Seat<shmsync::WaitGroupCell, shmsync::Kind::kWaitGroup> {
 public:
  static constexpr Kind kKind = K;
  using Seat::Seat;

  void add() { check(core().add(1), "add"); }
  void done() { check(core().add(-1), "done"); }
  void wait() {
    if (!core().isIdle()) block<shmsync::GroupWait>(core().drawTicket());
  }

 private:
  shmsync::WaitGroup core() { return {member_, ref_}; }
};

}  // namespace bench
