// The shared structures that all primitives stand on. For a region they are the file format, which
// docs/internals/region-format.md describes. All zeros is a valid, empty state of everything here.
#pragma once

#include "../../base/shared.h"
#include "../../os/os.h"

namespace shmsync {

// Memory is handed out in blocks, and a Link is a block's number. Zero is no block.
using Link = uint32_t;
constexpr uint64_t kBlockSize = 64;

// Where a primitive's cell lies: an offset in a region, an address in process memory.
using Ref = uint64_t;

// A slot's index, under a count of the threads that the slot has had. Zero is nobody.
using MemberId = uint32_t;
constexpr unsigned kSlotBits = 11;
constexpr unsigned kMemberIdBits = 24;
constexpr uint32_t kSlots = 1u << kSlotBits;
constexpr MemberId kMemberIdMask = (1u << kMemberIdBits) - 1;
constexpr uint32_t slotIndex(MemberId id) { return id % kSlots; }

// How people know a thread: its pid, above its Node threadId. Never used to decide who is alive.
using Identity = uint64_t;

// A value that only a Transaction changes, under the serial of the last one that did.
struct Word {
  static constexpr unsigned kValueBits = 36;
  static constexpr uint64_t kMaxValue = (1ull << kValueBits) - 1;
  static constexpr uint32_t kSerialMask = (1u << (64 - kValueBits)) - 1;
  static constexpr uint64_t valueOf(uint64_t bits) { return bits & kMaxValue; }
  static constexpr uint32_t serialOf(uint64_t bits) {
    return static_cast<uint32_t>(bits >> kValueBits);
  }
  static constexpr uint64_t pack(uint64_t value, uint32_t serial) {
    return uint64_t{serial} << kValueBits | valueOf(value);
  }

  Shared<uint64_t> bits;

  uint64_t load() const { return valueOf(bits.load()); }
};

// A thread's seat in a space.
struct alignas(kBlockSize) Slot {
  static constexpr uint32_t kPresent = 1u << 24;  // it has not left, but it may have been killed

  enum Sleeper : uint32_t { kBlocking, kAsync };

  Shared<uint32_t> member;  // a MemberId, and kPresent
  Shared<Link> blockedOn;   // the record of the blocking wait that it is in
  Shared<Identity> identity;
  Shared<uint64_t> wokenBits;   // bit n: an async record whose link is n modulo 64 has been woken
  Shared<uint32_t> futexes[2];  // the semaphores that the thread and its notifier sleep on
  Shared<uint64_t> storageUse;  // the object whose blocks it is changing: see storage.cc
  Shared<Link> log;             // for its transactions; the slot's later members inherit it
  Shared<uint32_t> session;     // the one that it has joined: see settings.h
  Shared<Link> resizing;        // the entry of the object that it is resizing
};

// What a record says about the primitive that it names.
enum class Role : uint8_t {
  kLock,      // waits for a mutex, or to write
  kRead,      // waits to read
  kReadHold,  // a lease on reading
  kAcquire,   // waits for permits
  kPermits,   // a lease on permits
  kGroup,     // waits for a WaitGroup
  kTask,      // a lease that counts the thread's go() calls
  kCond,
  kKey,  // waits for a key; names the key's hash, not a cell
  kSend,
  kReceive,
  kStore,
  kWatch,
};
constexpr uint8_t kRoles = 16;
constexpr bool namesCell(Role role) { return role != Role::kKey; }
constexpr bool isLease(Role role) {
  return role == Role::kReadHold || role == Role::kPermits || role == Role::kTask;
}

using ListId = uint64_t;
constexpr ListId listIdOf(Ref ref, Role role) { return ref << 4 | static_cast<ListId>(role); }
constexpr Ref refOf(ListId listId) { return listId >> 4; }
constexpr Role roleOf(ListId listId) { return static_cast<Role>(listId & 15); }

// The state of a node that threads take and give back: a Record or a Claim. The serial changes with
// each use, so that a compare-and-swap meant for one use fails on the next.
namespace node {
constexpr uint64_t kOwner = kMemberIdMask;
constexpr uint64_t kPublished = 1ull << 24;  // its fields are filled in
constexpr uint64_t kSerialOne = 1ull << 44;
constexpr uint64_t kSerial = ~(kSerialOne - 1);

constexpr MemberId owner(uint64_t state) { return static_cast<MemberId>(state & kOwner); }
constexpr bool isFree(uint64_t state) { return (state & ~kSerial) == 0; }
constexpr uint64_t freed(uint64_t state) { return state & kSerial; }
constexpr uint64_t taken(uint64_t state, MemberId id) { return (freed(state) + kSerialOne) | id; }
constexpr bool isSameUse(uint64_t a, uint64_t b) { return ((a ^ b) & (kSerial | kOwner)) == 0; }
}  // namespace node

// One thread's wait for, or share of, one primitive. Records are the truth about who waits and who
// holds shares: no count is kept beside them that a death could leave wrong.
struct alignas(kBlockSize) Record {
  static constexpr uint64_t kAsync = 1ull << 25;
  static constexpr uint64_t kUntimed = 1ull << 26;   // a blocking wait with no timeout
  static constexpr uint64_t kWoken = 1ull << 27;     // it has been asked to try again
  static constexpr uint64_t kSkipped = 1ull << 28;   // it did not answer, so nobody waits for it
  static constexpr uint64_t kDozing = 1ull << 29;    // it leaves the close watch to an older waiter
  static constexpr uint64_t kAdmitted = 1ull << 30;  // a reader that goes before the next writer
  static constexpr uint64_t kSignalled = 1ull << 31;  // a Cond's signal would die with it
  static constexpr uint64_t kOverdue = 1ull << 32;    // newcomers may not go first: see barging.h
  static constexpr uint64_t kOwed = 1ull << 33;  // its event loop is slow, so offers stand longer
  static constexpr uint64_t kCountOne = 1ull << 34;  // a Cond's waiters yet to be signalled
  static constexpr uint64_t kCount = node::kSerialOne - kCountOne;
  static constexpr uint32_t kLeaseRevoked = 1;  // a bit of `lease`

  Shared<uint64_t> state;
  Shared<Link> next;
  Shared<uint32_t> lease;  // see lease.h
  Shared<ListId> listId;
  Shared<Nanos> since;
  Shared<Nanos> wokenAt;
  Shared<Nanos> sawHolderAt;  // see deadlock.h
  Shared<MemberId> holder;
  Shared<uint32_t> amount;  // permits wanted or leased; for a key, the link of its KeyedMutex
  Shared<uint32_t> queued;  // callers behind this one in its own thread, for inspection
  Shared<uint32_t> dueAt;   // when its grace ends, in microseconds: see barging.h
};

// Each has a line in the table of recovery/kinds.cc.
enum class Kind : uint16_t {
  kArray = 1,
  kMutex,
  kRWMutex,
  kWaitGroup,
  kOnce,
  kCond,
  kSemaphore,
  kSharedValue,
  kChannel,
  kKeyedMutex,
  kSharedMap,
};

// A named object of a region. The name follows it. Once it can be found, only `askers` changes.
struct NameEntry {
  static constexpr uint64_t kRemoved = UINT64_MAX;

  Shared<Link> next;
  Link cell;
  Kind kind;
  uint16_t nameLength;
  uint32_t generation;  // how many objects of this name were deleted before it
  uint64_t cellSize;
  uint32_t parameters[2];
  Shared<uint64_t> askers;  // for an array, which has no CellHead: who uses it, or kRemoved
};

struct Signature {
  char magic[12];
  uint32_t version;
};
constexpr Signature kSignature = {"\x89shmsync\r\n\x1a", 2};

constexpr uint32_t kRecordBuckets = 16384;
constexpr uint32_t kNameBuckets = 16384;
constexpr uint32_t kJoinCounters = 512;
constexpr uint32_t kTopShelves = 256;

// A node of the table of claims. See claims.h.
struct alignas(kBlockSize) Shelf {
  static constexpr size_t kPlaces = 10;

  Shared<Link> claims[kPlaces];    // filled in order, and never emptied
  Shared<uint16_t> tags[kPlaces];  // each set by its claim's owner, before it publishes the claim
  Shared<Link> below;
};

// The allocator's part of the header. See extents.h.
struct alignas(kBlockSize) StorageBooks {
  static constexpr size_t kRowParts = 24;
  static constexpr size_t kSizeClasses = 224;
  static constexpr size_t kClassWords = 7;

  Word rowParts[kRowParts];  // the links of the parts of the table of extents
  Shared<uint64_t> growth;   // the latest plan to take more of the heap
  Shared<uint64_t> leaksSuspected, leaksCollected;
  Word end;      // where the last growth that is in the books ended
  Word lastRow;  // the extent nearest to the end of the heap
  Word rowsUsed;
  Word storedBlocks;               // those of all objects together
  Word firstSpare, spareCount;     // rows that describe nothing
  Word classesInUse[kClassWords];  // a bit for each size class that has a free extent
  Word firstFree[kSizeClasses];
};

struct Header {
  // In `top`: the heap's last blocks are storage that is not yet in the books.
  static constexpr uint64_t kGrowing = 1ull << 63;

  Signature signature;
  Shared<uint64_t> nonce;  // tells this space from any other
  Shared<uint64_t> top;    // blocks handed out, under the link of a NameEntry being added
  // A later release sets a bit here before it stores anything that this one would misread or spoil.
  Shared<uint64_t> features;
  Shared<uint64_t> sessions;  // the present session, above a count of joins
  Shared<uint64_t> commit;    // see transaction.h
  Shared<uint32_t> lastSlotWithLog;
  Slot slots[kSlots];  // slot 0 is never occupied
  Shared<Link> records[kRecordBuckets];
  Shared<Link> names[kNameBuckets];
  Shared<uint64_t> joins[kJoinCounters];  // records ever published, by the hash of their list
  Shelf shelves[kTopShelves];
  StorageBooks storage;
  uint64_t reserved[512];
};
constexpr Link kFirstBlock = sizeof(Header) / kBlockSize;

static_assert(sizeof(Slot) == 64 && sizeof(Shelf) == 64 && sizeof(Record) == 64 &&
              sizeof(NameEntry) == 40);
static_assert(offsetof(Header, slots) == 64 && sizeof(Header) == 288'896);

}  // namespace shmsync
