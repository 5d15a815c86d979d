// A value that is replaced whole.
//
// A writer latches a buffer that is not the current one, fills it, and makes it current in one
// write. A reader copies the current buffer, and starts again if it has stopped being current.
//
// An updater that keeps losing to other writers reserves the value, and they wait. A reservation
// is only a matter of fairness, and ends by itself, so its holder may stop or die.
#pragma once

#include <vector>

#include "../space/storage.h"
#include "../wait/wait.h"
#include "kind.h"
#include "latch.h"
#include "payload.h"

namespace shmsync {

// One is current, and two are spare so that a stopped writer holds nobody up.
constexpr uint32_t kValueBuffers = 3;

struct ValueBuffer {
  Shared<BlockId> block;
  Shared<uint64_t> content;  // the length, under the tag
  Latch writer;
  uint32_t unused;
};

struct ValueCell : StorageCell {
  Shared<uint64_t> current;      // the number of stores, above two bits for the buffer
  uint64_t unused[7];            // readers' cache line stays theirs until a store takes effect
  Shared<uint64_t> reservation;  // the millisecond at which it ends, above its holder's id
  ValueBuffer buffers[kValueBuffers];
  uint64_t unusedToo[6];
};
static_assert(sizeof(ValueCell) == 256);

class SharedValue {
 public:
  static constexpr unsigned kStoresShift = 2;
  static constexpr uint64_t kAnyStores = UINT64_MAX;

  SharedValue(Member& member, Ref ref)
      : cell_(member.space().cell<ValueCell>(ref)),
        writers_(member, listIdOf(ref, Role::kStore)),
        watchers_(member, listIdOf(ref, Role::kWatch)) {
    cell_.checkPresent();
  }

  uint64_t current() const { return cell_.current.load(); }
  uint64_t stores() const { return current() >> kStoresShift; }
  // Copies the value out, and returns what current() was for it.
  uint64_t load(Transfer& transfer) const;
  // Ends this member's reservation, if it still has it.
  void unreserve();
  // Gives a first value, as if it were store number `stores`, while nobody else is using it.
  void restore(const Payload& value, uint64_t stores);

  void dispatch();
  void repair();
  static bool listBlocks(Space& space, Ref ref, std::vector<BlockId>& out);
  static void sweep(Member& by, Ref ref, uint32_t slot);

 private:
  friend class StoreWait;
  friend class ReserveWait;

  Member& member() const { return writers_.member(); }
  bool isSpare(uint32_t index) const;
  // The member whose reservation stands, or zero.
  static MemberId holderOf(uint64_t reservation);
  bool admits(MemberId writer) const;
  Status tryStore(const Payload& value, uint64_t expectedStores);
  Status storeIn(StorageUse& use, uint32_t index, const Payload& value, uint64_t expectedStores);
  void fill(StorageUse& use, ValueBuffer& buffer, const Payload& value);
  void freeLargeSpares(StorageUse& use);

  ValueCell& cell_;
  const WaitList writers_;
  const WaitList watchers_;
};

class ValueWait : public Wait {
 protected:
  ValueWait(const Caller& caller, Ref ref, Role role, uint32_t amount = 0)
      : Wait(caller, listIdOf(ref, role), amount), value_(caller.member, ref) {}

  void dispatch() final { value_.dispatch(); }
  void repair() final { value_.repair(); }

  SharedValue value_;
};

// Ends as kConflict if the number of stores is not the one expected. It waits only for a
// reservation, or when other writers have both spare buffers.
class StoreWait final : public ValueWait {
 public:
  StoreWait(const Caller& caller, Ref ref, uint64_t expectedStores, Transfer& transfer)
      : ValueWait(caller, ref, Role::kStore),
        expectedStores_(expectedStores),
        transfer_(transfer) {}

 private:
  Status attempt() override;

  const uint64_t expectedStores_;
  Transfer& transfer_;
};

class ReserveWait final : public ValueWait {
 public:
  ReserveWait(const Caller& caller, Ref ref, Nanos duration)
      : ValueWait(caller, ref, Role::kStore), duration_(duration) {}

 private:
  Status attempt() override;

  const Nanos duration_;
};

// Waits until the number of stores is not the one seen. Its record's amount is the low half of
// that.
class WatchWait final : public ValueWait {
 public:
  WatchWait(const Caller& caller, Ref ref, uint64_t seenStores)
      : ValueWait(caller, ref, Role::kWatch, static_cast<uint32_t>(seenStores)),
        seenStores_(seenStores) {}

 private:
  Status attempt() override {
    return value_.stores() == seenStores_ ? Status::kPending : Status::kDone;
  }

  const uint64_t seenStores_;
};

inline constexpr KindTraits kSharedValueTraits = {
    .kind = Kind::kSharedValue,
    .cellSize = fixedSize<sizeof(ValueCell)>,
    .sweepCell = SharedValue::sweep,
    .listBlocks = SharedValue::listBlocks,
    .hasSettings = true,
    // No buffer has this number, so every load() in lib/ sees a change, and calls the core.
    .afterRemoval = [](Member& by, Ref ref) { by.space().cell<ValueCell>(ref).current.set(3); },
};

}  // namespace shmsync
