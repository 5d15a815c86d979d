#include "migration.h"

#include <cstring>
#include <map>
#include <set>

#include "../../base/hash.h"
#include "../../os/patience.h"
#include "../primitives/channel.h"
#include "../primitives/keyed_mutex.h"
#include "../primitives/shared_value.h"
#include "../primitives/wait_group.h"
#include "kinds.h"
#include "objects.h"

namespace shmsync {
namespace {
namespace format1 {

// Offsets in the header, and the number of buckets in each table.
constexpr uint64_t kNonce = 16, kTop = 24, kSlotTable = 64, kHeap = 410'688;
struct Table {
  uint64_t offset, buckets, nextAt;
};
constexpr Table kRecords = {131'136, 16'384, 8};
constexpr Table kNames = {196'672, 16'384, 0};
constexpr Table kClaims = {262'208, 37'120, 8};

constexpr uint32_t kIdMask = 0xffffff;
constexpr uint64_t kPublished = 1 << 24, kHeld = 1 << 25, kDisposable = 1 << 28;
constexpr uint32_t kLocked = 1, kAbandoned = 16;
constexpr uint64_t kTaskRole = 6;
constexpr uint64_t kClosed = 1ull << 63;

struct Slot {
  uint32_t member, blockedOn;
  uint64_t identity;
};
struct Record {
  uint64_t state;
  uint32_t next, lease;
  uint64_t list;
};
struct Name {
  uint32_t next, cell;
  uint16_t kind, nameLength;
  uint32_t unused;
  uint64_t cellSize, parameters[2];
};
struct Claim {
  uint64_t state;
  uint32_t next;
  uint16_t capacity, length;
  uint64_t table, hash, deadOwner;
};
struct Mutex {
  uint32_t word, stamp;
  uint64_t deadOwner;
  uint32_t deaths, unused;
  uint64_t countFrom;
};
struct WaitGroup {
  uint32_t word, stamp;
  uint64_t tickets, released, tasksStarted, deadMember, failures;
};

void checkSound(bool isSound) {
  if (!isSound) throw Error(fault::kDamaged, "it is truncated or corrupt");
}

// Reads the file, trusting nothing in it.
class Reader {
 public:
  // A file that its maker never got to use may be short, and is an empty region.
  explicit Reader(os::File& file) : size_(file.size()) {
    if (size_ >= kTop) base_ = file.map(size_);
    checkSound(!isBlank() || size_ < kTop || read<uint64_t>(kNonce) == 0);
    if (isBlank()) return;
    const uint64_t heapEnd = kHeap + read<uint32_t>(kTop) * kBlockSize;
    checkSound(heapEnd <= size_);
    size_ = heapEnd;
  }

  bool isBlank() const { return size_ < kHeap; }

  const std::byte* bytes(uint64_t offset, uint64_t length) const {
    checkSound(length <= size_ && offset <= size_ - length);
    return base_.get() + offset;
  }
  template <class T>
  T read(uint64_t offset) const {
    T value;
    std::memcpy(&value, bytes(offset, sizeof value), sizeof value);
    return value;
  }

  Slot slot(uint32_t index) const { return read<Slot>(kSlotTable + index % 2048 * 64); }
  Identity identify(uint32_t id) const {
    return (slot(id).member & kIdMask) == id ? slot(id).identity : 0;
  }

  // The offsets of a table's nodes.
  std::set<uint64_t> nodes(const Table& table) const {
    std::set<uint64_t> found;
    for (uint64_t bucket = 0; bucket < table.buckets; bucket++) {
      uint64_t at = table.offset + bucket * 4;
      while (const uint64_t node = read<uint32_t>(at) * kBlockSize) {
        checkSound(node >= kHeap && found.insert(node).second);
        at = node + table.nextAt;
      }
    }
    return found;
  }

 private:
  uint64_t size_;  // of the part in use
  std::shared_ptr<std::byte> base_;
};

}  // namespace format1

using format1::checkSound;

// Every thread that the old file names has ended. So a lock that it shows as held is abandoned, and
// its waits, permits and read holds are dropped.
class Copier {
 public:
  Copier(const format1::Reader& old, Member& member)
      : old_(old), member_(member), space_(member.space()) {}

  void copyAll() {
    // Handles name the nonce, and go on working.
    if (const auto nonce = old_.read<uint64_t>(format1::kNonce)) space_.header().nonce.store(nonce);
    std::set<uint64_t> names = old_.nodes(format1::kNames);
    const uint64_t announced = old_.read<uint64_t>(format1::kTop) >> 32;
    if (announced != 0) names.insert(announced * kBlockSize);
    for (const uint64_t at : names) copyObject(at);
    for (const uint64_t at : old_.nodes(format1::kRecords)) copyDeadTasks(at);
    for (const uint64_t at : old_.nodes(format1::kClaims)) copyAbandonedKey(at);
  }

 private:
  void copyObject(uint64_t at) {
    const auto entry = old_.read<format1::Name>(at);
    const uint64_t from = entry.cell * kBlockSize;
    const auto kind = static_cast<Kind>(entry.kind);
    checkSound(kind >= Kind::kArray && kind <= Kind::kKeyedMutex && from >= format1::kHeap &&
               entry.nameLength <= kMaxNameBytes && entry.parameters[0] <= UINT32_MAX &&
               entry.parameters[1] <= UINT32_MAX);
    const std::byte* const contents = old_.bytes(from, entry.cellSize);
    claimBytes(at, sizeof entry + entry.nameLength);
    claimBytes(from, std::max<uint64_t>(entry.cellSize, 1));
    const std::string_view name(
        reinterpret_cast<const char*>(old_.bytes(at + sizeof entry, entry.nameLength)),
        entry.nameLength);
    checkSound(!findObject(space_, name));

    const Ref ref = make(name, kind, entry);
    copies_[from] = {kind, ref};
    switch (kind) {
      case Kind::kChannel:
        return copyChannel(entry, ref);
      case Kind::kSharedValue:
        return copyValue(entry, ref);
      case Kind::kArray:
        return copyBytes(space_.bytes(ref, entry.cellSize), contents, entry.cellSize);
      case Kind::kOnce:
        copyOnceResult(from, ref);
        return copyMutex(from, ref);
      case Kind::kMutex:
      case Kind::kRWMutex:
        return copyMutex(from, ref);
      case Kind::kWaitGroup:
        return copyWaitGroup(from, ref);
      default:
        return;
    }
  }

  // Objects that overlapped could make the new file far larger than the old.
  void claimBytes(uint64_t start, uint64_t length) {
    const auto next = claimed_.upper_bound(start);
    checkSound(next == claimed_.end() || start + length <= next->first);
    checkSound(next == claimed_.begin() || std::prev(next)->second <= start);
    claimed_[start] = start + length;
  }

  // The parameters of every kind but an array have become its settings.
  Ref make(std::string_view name, Kind kind, const format1::Name& entry) {
    const auto [first, second] = entry.parameters;
    const Shape shape = kind == Kind::kArray ? Shape{kind, entry.cellSize, {first, second}}
                                             : Shape{kind, kindInFile(kind).cellSize({}), {}};
    const NamedObject object = findOrMakeObject(space_, name, shape);
    askForObject(member_, object.entry, {{}, {first, second}, false});
    return object.ref;
  }

  static void copyBytes(std::byte* to, const std::byte* from, uint64_t length) {
    std::memcpy(to, from, length);
    afterWrite();
  }

  // A message is its length above a tag of two bits, and then room for `maxBytes`.
  static uint64_t strideOf(uint64_t maxBytes) { return 8 + wordsFor(maxBytes) * 8; }
  Payload messageAt(uint64_t at, uint64_t maxBytes) const {
    const auto header = old_.read<uint64_t>(at);
    checkSound(header >> 2 <= maxBytes && maxBytes <= Payload::kMaxLength);
    const auto length = static_cast<uint32_t>(header >> 2);
    return {static_cast<uint8_t>(header & 3), length, old_.bytes(at + 8, length)};
  }

  void copyChannel(const format1::Name& entry, Ref ref) {
    constexpr uint64_t kTail = 8, kHead = 64, kRing = 128;
    const uint64_t from = entry.cell * kBlockSize;
    const auto [capacity, maxBytes] = entry.parameters;
    checkSound(maxBytes <= Payload::kMaxLength &&
               entry.cellSize == kRing + capacity * strideOf(maxBytes));
    const auto tail = old_.read<uint64_t>(from + kTail);
    const auto head = old_.read<uint64_t>(from + kHead);
    const uint64_t length = (tail & ~format1::kClosed) - head;
    checkSound(length <= capacity);
    Channel channel(member_, ref);
    for (uint64_t i = 0; i < length; i++) {
      channel.restore(
          messageAt(from + kRing + (head + i) % capacity * strideOf(maxBytes), maxBytes));
    }
    if (tail & format1::kClosed) channel.close();
  }

  void copyValue(const format1::Name& entry, Ref ref) {
    constexpr uint64_t kCurrent = 8, kBuffers = 64;
    const uint64_t from = entry.cell * kBlockSize;
    const uint64_t maxBytes = entry.parameters[0];
    checkSound(entry.cellSize == kBuffers + 3 * strideOf(maxBytes));
    const auto current = old_.read<uint64_t>(from + kCurrent);
    if (current >> 2 == 0) return;  // its maker died before storing the initial value
    const Payload value =
        messageAt(from + kBuffers + current % 4 % 3 * strideOf(maxBytes), maxBytes);
    SharedValue(member_, ref).restore(value, current >> 2);
  }

  void copyMutex(uint64_t from, Ref ref) {
    const auto old = old_.read<format1::Mutex>(from);
    if (!(old.word & (format1::kLocked | format1::kAbandoned))) return;
    MutexCell& cell = space_.cell<MutexCell>(ref);
    cell.deadOwner.store(old.word & format1::kLocked ? old_.identify(old.word >> 8)
                                                     : old.deadOwner);
    cell.word.store(Mutex::kAbandoned);
  }

  void copyOnceResult(uint64_t from, Ref ref) {
    constexpr uint64_t kStart = sizeof(format1::Mutex), kEnd = 512;
    copyBytes(space_.bytes(ref, kEnd) + kStart, old_.bytes(from, kEnd) + kStart, kEnd - kStart);
  }

  void copyWaitGroup(uint64_t from, Ref ref) {
    const auto old = old_.read<format1::WaitGroup>(from);
    space_.cell<WaitGroupCell>(ref).word.store(old.word / 2 % (1 << 30) * WaitGroup::kOne);
    if (old.failures % 2 != 0) failWaitGroup(ref, old.deadMember);
  }

  void failWaitGroup(Ref ref, Identity dead) {
    WaitGroupCell& cell = space_.cell<WaitGroupCell>(ref);
    if (cell.hasFailed()) return;
    cell.deadMember.store(dead);
    cell.failures.store(1);
  }

  void copyDeadTasks(uint64_t at) {
    const auto record = old_.read<format1::Record>(at);
    const bool isTasks =
        (record.state & format1::kPublished) && record.list % 16 == format1::kTaskRole;
    if (!isTasks || record.lease / 2 == 0) return;
    failWaitGroup(copyOf(record.list / 16, Kind::kWaitGroup),
                  old_.identify(record.state & format1::kIdMask));
  }

  void copyAbandonedKey(uint64_t at) {
    const auto claim = old_.read<format1::Claim>(at);
    if (!(claim.state & format1::kPublished) || !(claim.state & format1::kHeld)) return;
    checkSound(claim.length <= KeyText::kMaxLength);
    std::vector<uint64_t> text(wordsFor(claim.length * 2) + 1);
    std::memcpy(text.data(), old_.bytes(at + sizeof claim, claim.length * 2), claim.length * 2);
    const uint32_t owner = claim.state & format1::kIdMask;
    const KeyText key(space_, copyOf(claim.table, Kind::kKeyedMutex), text.data(), claim.length);
    KeyedMutex(member_, key)
        .restoreAbandoned(owner != 0 ? old_.identify(owner) : claim.deadOwner,
                          (claim.state & format1::kDisposable) != 0);
  }

  Ref copyOf(uint64_t oldRef, Kind kind) const {
    const auto found = copies_.find(oldRef);
    checkSound(found != copies_.end() && found->second.first == kind);
    return found->second.second;
  }

  const format1::Reader& old_;
  Member& member_;
  Space& space_;
  std::map<uint64_t, std::pair<Kind, Ref>> copies_;  // by the offset of the old cell
  std::map<uint64_t, uint64_t> claimed_;             // the end of each part, by its start
};

// A large array takes about a second for each gigabyte.
constexpr Nanos kMigrationPatience = 60'000 * kMillisecond;
// The locks of a dying process do not all go at once.
constexpr Nanos kDyingPatience = 100 * kMillisecond;

std::unique_ptr<os::File> openIfFormat1(const RegionOptions& options) {
  std::unique_ptr<os::File> file = os::File::open(options.path, options.mustOwn);
  return file && readRegionVersion(*file) == 1u ? std::move(file) : nullptr;
}

std::string describeOlderUsers(os::File& file) {
  std::set<uint64_t> pids;
  const format1::Reader old(file);
  for (uint32_t index = 1; index < 2048 && !old.isBlank(); index++) {
    const format1::Slot slot = old.slot(index);
    const uint32_t id = slot.member & format1::kIdMask;
    if (id != 0 && file.isLockedByOthers(token::life(id))) pids.insert(slot.identity >> 32);
  }
  std::string list;
  for (const uint64_t pid : pids) list += (list.empty() ? "" : ", ") + std::to_string(pid);
  const std::string who = pids.empty()       ? "a process that only watches it, such as shmsync top"
                          : pids.size() == 1 ? "pid " + list
                                             : "pids " + list;
  return "an older release of shmsync has it open in format 1 (" + who +
         "). Stop every process that uses the older release; the next open then converts the file, "
         "with its contents";
}

// Waits for any other migrator, and then keeps older processes out. False if the file has been
// replaced or removed meanwhile.
bool takeOver(os::File& file) {
  Patience withMigrator(kMigrationPatience);
  while (!file.tryLock(token::kMigration, os::LockMode::kExclusive)) {
    withMigrator.waitOrThrow(fault::kInUse, "another process is converting its file, and is stuck");
  }
  Patience withOlderUsers(kDyingPatience);
  while (file.isLinked() && !file.tryLock(token::kUsers, os::LockMode::kExclusive)) {
    try {
      withOlderUsers.waitOrThrow(fault::kVersion, "");
    } catch (const Error&) {
      throw Error(fault::kVersion, describeOlderUsers(file));
    }
  }
  return file.isLinked();
}

// A failure leaves no file behind.
std::shared_ptr<Region> copyInto(const RegionOptions& target, os::File& from,
                                 const Recovery& recovery) {
  const format1::Reader old(from);
  os::File::discard(target.path);  // the work of a migrator that was killed
  try {
    auto region = std::make_shared<Region>(target, recovery);
    Member member(region, 0);
    if (!old.isBlank()) Copier(old, member).copyAll();
    return region;
  } catch (const Error&) {
    os::File::discard(target.path);
    throw;
  }
}

// Hidden, so that it is not listed as a region, and short, since the old name may be the longest.
RegionOptions fileBeside(const RegionOptions& options, uint64_t number) {
  const size_t name = options.path.find_last_of(os::kPathSeparators) + 1;
  return {.path = options.path.substr(0, name) + ".shmsync-converting-" + std::to_string(number),
          .mustOwn = true};
}

}  // namespace

void migrateFormat1(const RegionOptions& options, const Recovery& recovery) {
  const std::unique_ptr<os::File> old = openIfFormat1(options);
  if (!old || !takeOver(*old)) return;

  const size_t name = options.path.find_last_of(os::kPathSeparators) + 1;
  const RegionOptions target = fileBeside(options, hashText(options.path.substr(name)));
  try {
    copyInto(target, *old, recovery);
    if (const std::unique_ptr<os::File> copy = os::File::open(target.path, true))
      copy->replace(*old);
  } catch (const Error& error) {
    os::File::discard(target.path);
    if (error.is(fault::kDamaged)) throw;
    throw Error(
        error.code,
        std::string(
            "its file has format 1, and converting that takes a new file in the same folder: ") +
            error.what());
  }
  afterWrite();
}

std::shared_ptr<Region> copyOfFormat1(const RegionOptions& options, const Recovery& recovery) {
  const std::unique_ptr<os::File> old = openIfFormat1(options);
  if (!old || !takeOver(*old)) return nullptr;
  RegionOptions target = fileBeside(options, os::randomBits());
  target.temporary = true;
  std::shared_ptr<Region> copy = copyInto(target, *old, recovery);
  try {
    os::File::discard(target.path);  // now, so that a kill leaves nothing
  } catch (const Error&) {
    // Windows refuses while it is open. It goes when it is closed.
  }
  return copy;
}

}  // namespace shmsync
