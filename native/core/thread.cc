#include "thread.h"

#include "recovery.h"

namespace shmsync {
namespace {

enum BellState : uint32_t { kQuiet, kRung, kSleeping };

uint32_t futexIndex(ThreadId owner, Slot::Bell bell) { return slotIndex(owner) * 2 + bell; }

}  // namespace

Thread::Thread(std::shared_ptr<Space> space, uint32_t nodeThreadId) : space_(std::move(space)) {
  const Identity identity = Identity{os::processId()} << 32 | nodeThreadId;
  // Each try costs the kernel a walk over every user's locks, so in a crowd vacant slots come
  // first.
  for (const uint32_t alwaysTried : {64u, kSlots}) {
    for (uint32_t index = 1; index < kSlots; index++) {
      const bool looksTaken = space_->slot(index).occupant.load() & Slot::kPresent;
      if ((looksTaken && index >= alwaysTried) || !space_->reserveSlot(index)) continue;
      if (takeSlot(index, identity)) return;
      space_->releaseSlot(index);
    }
  }
  throw Error(fault::kFull, "no more than " + std::to_string(kSlots - 1) + " threads can use it");
}

bool Thread::takeSlot(uint32_t index, Identity identity) {
  Slot& seat = space_->slot(index);
  const uint32_t occupant = seat.occupant.load();
  const ThreadId previous = (occupant & kThreadIdMask & ~(kSlots - 1)) | index;
  vacate(seat, previous);

  const ThreadId id = space_->nextOccupant(previous, identity);
  if (id == 0) return false;
  // The id changes before the identity, so that identify() cannot pin the new one on the old id.
  seat.occupant.store(id);
  seat.identity.store(identity);
  seat.blockedOn.store(0);
  seat.mail.store(0);
  for (Shared<uint32_t>& bell : seat.bells) bell.store(kQuiet);
  seat.occupant.store(id | Slot::kPresent);
  id_ = id;
  return true;
}

void Thread::vacate(Slot& seat, ThreadId occupant) {
  seat.occupant.store(occupant);
  sweep(*this, slotIndex(occupant));
}

Thread::~Thread() {
  if (id_ == 0) return;
  try {
    vacate(slot(), id_);
    space_->releaseSlot(slotIndex(id_));
  } catch (const Error&) {
    // Closing the file frees the slot, whose next occupant sweeps it and reports the damage.
  }
}

bool Thread::ring(ThreadId owner, Slot::Bell bell) {
  Shared<uint32_t>& word = space_->slot(owner).bells[bell];
  return word.exchange(kRung) == kSleeping &&
         space_->futexes().wake(word.futex(), futexIndex(owner, bell));
}

void Thread::wakeOwnNotifier() {
  Shared<uint32_t>& word = slot().bells[Slot::kAsync];
  word.store(kRung);
  space_->futexes().wake(word.futex(), futexIndex(id_, Slot::kAsync));
}

bool Thread::sleep(Slot::Bell bell, Nanos timeout) {
  Shared<uint32_t>& word = slot().bells[bell];
  if (word.cas(kQuiet, kSleeping)) {
    space_->futexes().wait(word.futex(), futexIndex(id_, bell), kSleeping, timeout);
  }
  return word.exchange(kQuiet) == kRung;
}

bool Thread::spinOnBell() {
  Shared<uint32_t>& word = slot().bells[Slot::kBlocking];
  if (!spinner_.spinUntil([&] { return word.load() != kQuiet; })) return false;
  word.store(kQuiet);
  return true;
}

bool Thread::post(ThreadId owner, Link record) {
  space_->slot(owner).mail.set(uint64_t{1} << record % 64);
  if (std::this_thread::get_id() == runsOn_ && owner == id_) return postedToSelf_ = true;
  return ring(owner, Slot::kAsync);
}

}  // namespace shmsync
