#include "member.h"

#include <algorithm>

namespace shmsync {
namespace {

enum FutexState : uint32_t { kQuiet, kWoken, kSleeping };

uint32_t futexIndex(MemberId owner, Slot::Sleeper sleeper) {
  return slotIndex(owner) * 2 + sleeper;
}

}  // namespace

Member::Member(std::shared_ptr<Space> space, uint32_t nodeThreadId) : space_(std::move(space)) {
  const Identity identity = Identity{os::processId()} << 32 | nodeThreadId;
  // Each try costs the kernel a walk over every user's locks, so in a crowd vacant slots come
  // first.
  for (const uint32_t alwaysTried : {64u, kSlots}) {
    for (uint32_t index = 1; index < kSlots; index++) {
      const bool looksTaken = space_->slot(index).member.load() & Slot::kPresent;
      if ((looksTaken && index >= alwaysTried) || !space_->reserveSlot(index)) continue;
      if (takeSlot(index, identity)) return;
      space_->releaseSlot(index);
    }
  }
  throw Error(fault::kFull, "no more than " + std::to_string(kSlots - 1) + " threads can use it");
}

bool Member::takeSlot(uint32_t index, Identity identity) {
  Slot& slot = space_->slot(index);
  const uint32_t member = slot.member.load();
  const MemberId previous = (member & kMemberIdMask & ~(kSlots - 1)) | index;
  sweepSlot(slot, previous);

  const MemberId id = space_->nextMemberId(previous, identity);
  if (id == 0) return false;
  // The id changes before the identity, so that identify() cannot pin the new one on the old id.
  slot.member.store(id);
  slot.identity.store(identity);
  slot.blockedOn.store(0);
  slot.wokenBits.store(0);
  slot.session.store(0);
  for (Shared<uint32_t>& futex : slot.futexes) futex.store(kQuiet);
  slot.member.store(id | Slot::kPresent);
  id_ = id;
  joinSession();
  return true;
}

// Every joiner changes `sessions`, so one that has seen nobody there cannot end a session that
// another has joined since it looked.
void Member::joinSession() {
  Shared<uint64_t>& sessions = space_->header().sessions;
  for (;;) {
    const uint64_t seen = sessions.load();
    const auto present = static_cast<uint32_t>(seen >> 32);
    session_ = present != 0 && hasOtherMember(present) ? present : std::max(present + 1, 1u);
    slot().session.store(session_);
    if (sessions.cas(seen, uint64_t{session_} << 32 | static_cast<uint32_t>(seen + 1))) return;
  }
}

bool Member::hasOtherMember(uint32_t session) const {
  for (uint32_t index = 1; index < kSlots; index++) {
    const Slot& other = space_->slot(index);
    // Read first, so that the session cannot be that of the slot's previous member.
    const uint32_t member = other.member.load();
    if ((member & Slot::kPresent) && other.session.load() == session && index != slotIndex(id_) &&
        space_->isAlive(member & kMemberIdMask)) {
      return true;
    }
  }
  return false;
}

void Member::sweepSlot(Slot& slot, MemberId member) {
  slot.member.store(member);
  space_->recovery().sweep(*this, slotIndex(member));
}

Member::~Member() {
  if (id_ == 0) return;
  try {
    sweepSlot(slot(), id_);
    space_->releaseSlot(slotIndex(id_));
  } catch (const Error&) {
    // Closing the file frees the slot, whose next occupant sweeps it and reports the damage.
  }
}

bool Member::wake(MemberId owner, Slot::Sleeper sleeper) {
  Shared<uint32_t>& word = space_->slot(owner).futexes[sleeper];
  return word.exchange(kWoken) == kSleeping &&
         space_->futexes().wake(word.futex(), futexIndex(owner, sleeper));
}

void Member::wakeOwnNotifier() {
  Shared<uint32_t>& word = slot().futexes[Slot::kAsync];
  word.store(kWoken);
  space_->futexes().wake(word.futex(), futexIndex(id_, Slot::kAsync));
}

bool Member::sleep(Slot::Sleeper sleeper, Nanos timeout) {
  Shared<uint32_t>& word = slot().futexes[sleeper];
  if (word.cas(kQuiet, kSleeping)) {
    space_->futexes().wait(word.futex(), futexIndex(id_, sleeper), kSleeping, timeout);
  }
  return word.exchange(kQuiet) == kWoken;
}

bool Member::spinForWake() {
  Shared<uint32_t>& word = slot().futexes[Slot::kBlocking];
  if (!spinner_.spinUntil([&] { return word.load() != kQuiet; })) return false;
  word.store(kQuiet);
  return true;
}

bool Member::wakeAsync(MemberId owner, Link record) {
  space_->slot(owner).wokenBits.set(uint64_t{1} << record % 64);
  if (std::this_thread::get_id() == runsOn_ && owner == id_) return hasWokenSelf_ = true;
  return wake(owner, Slot::kAsync);
}

}  // namespace shmsync
