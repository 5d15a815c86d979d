#include "writer.h"

#include <bit>
#include <cmath>
#include <string>

#include "cleaner.h"

namespace shmsync::map {
namespace {

// A small map has fewer shards, since each leaves some room unused.
constexpr uint64_t kLeastShardBytes = 64 << 10;

uint64_t seedOf(MapCell& map) {
  if (map.seed.load() == 0) [[unlikely]] {
    const uint64_t shards = std::clamp<uint64_t>(map.maxBytes() / kLeastShardBytes, 1, kMaxShards);
    const uint64_t random = (os::randomBits() | kMaxShards) / kMaxShards * kMaxShards;
    map.seed.cas(0, random + std::bit_floor(shards) - 1);
  }
  return map.seed.load();
}

Payload payloadOf(uint8_t tag, const uint64_t& word) {
  return {tag, sizeof word, reinterpret_cast<const std::byte*>(&word)};
}

}  // namespace

Writer::Writer(const MapUse& map, const Key& key, const Write& write)
    : map_(map), key_(key), write_(write), seed_(seedOf(map.cell)), hash_(key.hash(seed_)) {}

Report Writer::run(Step step, bool isHeld) {
  // A clear names every shard that a map can have. One that this map lacks has no stamps of its
  // own.
  if (!isHeld && step.shard >= shardCount(seed_)) return {Result::kDone};
  for (;; isHeld = false) {
    if (!isHeld && !ShardLatch::tryTake(map_, step.shard)) {
      return {Result::kBlocked, static_cast<double>(step.code())};
    }
    {
      HeldShard held(map_, step.shard);
      if (step.task != Step::kWrite) {
        clean(held, step.task);
      } else if (const Report report = apply(held); shortage_ == Shortage::kNone) {
        if (held.shard().steps.load() != 0) Cleaner(held, write_.now).takeStep();
        held.finish();
        return report;
      }
      held.finish();
    }
    step = step.task == Step::kWrite ? planCleaning() : ownStep();
  }
}

// Sets shortage_, and changes no entry, if there is no room.
Report Writer::apply(HeldShard& held) {
  shortage_ = Shortage::kNone;
  if (write_.operation == Operation::kClear) {
    held.clear();
    return {Result::kDone};
  }
  const Position position = held.index().find(key_, hash_);
  const Entry& entry = position.entry;
  const bool isPresent =
      entry && !entry.shape.isPlaceholder() && entry.head->deadline.load() > write_.now;
  if (!isExpected(entry, isPresent)) return {Result::kConflict};

  switch (write_.operation) {
    case Operation::kIncrement:
      return increment(held, position, isPresent);
    case Operation::kDelete:
      if (entry) {
        held.unlink(position, hash_, slot::kRemoved);
        held.log().freeIfEmpty(entry.row());
      }
      return {isPresent ? Result::kDone : Result::kAbsent};
    case Operation::kExpire:
      if (!isPresent) return {Result::kAbsent};
      held.commit(hash_, [&] { entry.head->deadline.stage(write_.deadline); });
      held.log().noteDeadline(held.log()[entry.row()], write_.deadline);
      return {Result::kDone};
    case Operation::kReserve:
      return put(held, position, payloadOf(Shape::kPlaceholderTag, map_.member.id()),
                 write_.now + kPlaceholderMilliseconds);
    default: {
      const bool keepsDeadline = write_.operation == Operation::kUpdate && isPresent;
      return put(held, position, write_.payload,
                 keepsDeadline ? entry.head->deadline.load() : write_.deadline);
    }
  }
}

bool Writer::isExpected(const Entry& entry, bool isPresent) const {
  if (write_.version == Write::kAnyVersion) return true;
  if (write_.version == Write::kAbsent) return !isPresent;
  if (!entry || entry.version() != write_.version) return false;
  if (entry.shape.isPlaceholder()) return true;
  if (!isPresent || entry.shape.tag() != Payload::kNumberTag) return isPresent;
  // JavaScript may change which NaN it is.
  const auto isNaN = [](uint64_t bits) { return std::isnan(std::bit_cast<double>(bits)); };
  const uint64_t number = entry.word().load();
  return number == write_.number || (isNaN(number) && isNaN(write_.number));
}

Report Writer::increment(HeldShard& held, const Position& position, bool isPresent) {
  const Entry& entry = position.entry;
  if (isPresent && entry.shape.tag() != Payload::kNumberTag) return {Result::kNotANumber};
  const double before = isPresent ? std::bit_cast<double>(entry.word().load()) : 0;
  const double sum = before + std::bit_cast<double>(write_.number);
  const auto bits = std::bit_cast<uint64_t>(sum);
  if (isPresent) {
    held.commit(hash_, [&] { entry.word().stage(bits); });
    held.noteRead(entry);
  } else {
    put(held, position, payloadOf(Payload::kNumberTag, bits), write_.deadline);
  }
  return {Result::kDone, sum};
}

Report Writer::put(HeldShard& held, Position position, const Payload& payload, double deadline) {
  const Entry old = position.entry;
  // To replace a value is to use its key, and so is to ask for a key that was evicted.
  const uint32_t reads = old ? old.shape.reads() + !old.shape.isPlaceholder() : position.wasEvicted;
  Shape shape = Shape::of(key_.form(), payload.tag, payload.length).withReads(reads);
  const uint32_t oldCost = old ? costOf(old.shape) : 0;
  const bool grows = costOf(shape) > oldCost;
  if (grows && !admit(held, costOf(shape) - oldCost)) {
    shortage_ = Shortage::kEntries;
    return {};
  }
  if (!Index::hasRoomAt(position)) {
    if (!held.index().rebuild(hash_)) {
      shortage_ = Shortage::kFileSystem;
      return {};
    }
    position = held.index().find(key_, hash_);
    if (!position.slot) throwCorrupt();
  }

  Log log = held.log();
  if (log.needsOwnSegment(shape)) shape.bits |= Shape::kAlone;
  std::optional<uint32_t> row;
  if (!shape.is(Shape::kAlone)) row = log.openWithRoom(kYoung, shape.entryBytes());
  if (!row && !(row = addSegment(held, shape, grows))) return {};

  const Entry entry = log.append(*row, shape, deadline, held.version(), [&](const Entry& to) {
    copyIn(to.value(), payload.bytes, payload.length);
    copyIn(to.end() - key_.size(), key_.bytes(), key_.size());
  });
  held.link(position, hash_, entry);
  if (old) log.freeIfEmpty(old.row());
  return {Result::kDone, static_cast<double>(held.version())};
}

bool Writer::admit(HeldShard& held, uint64_t growth) {
  Budget budget(map_.cell);
  return budget.admits(held.shard(), growth) || evictedBytes_ >= growth ||
         (examinedBytes_ >= growth && budget.allowsOverdraft(growth));
}

std::optional<uint32_t> Writer::addSegment(HeldShard& held, Shape shape, bool grows) {
  Log log = held.log();
  const uint32_t size =
      shape.is(Shape::kAlone) ? shape.entryBytes() : log.nextSize(shape.entryBytes());
  // With nothing to compact, two kinds of write may pass maxBytes rather than be refused: one that
  // adds nothing once its old entry is gone, and one to a map that is no more than half full.
  const Budget budget(map_.cell);
  if (!budget.canStore(size) &&
      ((canCompact_ && budget.isWorthCompacting()) || (grows && !budget.isAtMostHalfFull()))) {
    shortage_ = Shortage::kBlocks;
    return std::nullopt;
  }

  const std::optional<uint32_t> row = log.add(kYoung, size);
  if (!row || !log.couldClean()) {
    if (row) log.freeIfEmpty(*row);
    log.stopGrowing();
    shortage_ = Shortage::kFileSystem;
    return std::nullopt;
  }
  if (!shape.is(Shape::kAlone)) log.open(*row);
  Cleaner::earnSteps(held.shard());
  return row;
}

void Writer::clean(HeldShard& held, Step::Task task) {
  Cleaner cleaner(held, write_.now);
  if (task == Step::kExpire) {
    cleaner.expire();
  } else if (task == Step::kCompact) {
    // Another writer may have compacted the shard since it was picked.
    canCompact_ = held.shard().deadBytes.load() == 0 || cleaner.compact();
  } else {
    const uint64_t before = held.shard().bytes.load();
    examinedBytes_ += cleaner.evict(task == Step::kEvictYoung ? kYoung : kOld);
    evictedBytes_ += before - held.shard().bytes.load();
  }
}

// What loses nothing is tried first.
Step Writer::planCleaning() {
  const Budget budget(map_.cell);
  // A map that holds nothing but placeholders, or whose counts are damaged, never gives room back.
  if (++steps_ > kMaxShards * 1024 + map_.cell.storedBytes() / 256) throwFull();

  const bool isRoomy = shortage_ != Shortage::kFileSystem && budget.isAtMostHalfFull();
  const bool evicts = !isRoomy && mayEvict(budget);
  // To evict is better than to wait, since the holder of a latch may be stopped.
  const auto isWorthVisiting = [&](std::optional<uint32_t> shard) {
    return shard && !(evicts && map_.cell.shards[*shard].isHeld() &&
                      budget.isSurelyOverHalfLive(write_.now));
  };
  if (shortage_ != Shortage::kEntries && canCompact_ && budget.isWorthCompacting()) {
    if (const auto shard = budget.shardToCompact(); isWorthVisiting(shard))
      return {*shard, Step::kCompact};
  }
  if (const auto shard = budget.shardToExpire(write_.now); isWorthVisiting(shard))
    return {*shard, Step::kExpire};
  if (isRoomy) return ownStep();  // others have cleaned since this write looked
  if (const auto victim = evicts ? budget.shardToEvict() : std::nullopt) {
    return {victim->first, victim->second == kYoung ? Step::kEvictYoung : Step::kEvictOld};
  }
  // Other writers may have made room since this one looked. It is refused only on a second look.
  if (!std::exchange(isLastLook_, true)) return ownStep();
  throwFull();
}

// On a full file system, evicting may never free a block that a large value fits in. So it is tried
// only for a value of up to an eighth of what the map has, and ends when half the map has gone.
bool Writer::mayEvict(const Budget& budget) const {
  constexpr uint32_t kSmallValue = 1024;
  if (!map_.cell.evicts()) return false;
  const uint64_t length = write_.payload.length;
  if (shortage_ != Shortage::kFileSystem || length <= kSmallValue) return true;
  const uint64_t left = budget.entryBytes();
  return length <= (left + evictedBytes_) / 8 && evictedBytes_ < left;
}

void Writer::throwFull() const {
  if (shortage_ == Shortage::kFileSystem) {
    throw Error(fault::kFull, "there is no space left for the map to grow into");
  }
  throw Error(fault::kFull, "the map has reached its maxBytes of " +
                                std::to_string(map_.cell.maxBytes()) +
                                ": delete entries, give them a ttl, raise maxBytes, or set evict");
}

WriteWait::WriteWait(const Caller& caller, Ref ref, const Key& key, const Write& write, Step step,
                     std::function<void(Report)> report)
    : LockWait(caller, latchRef(ref, step.shard), false),
      map_(caller.member, ref),
      key_(key),
      write_(write),
      step_(step),
      report_(std::move(report)),
      latch_(caller.member, latchRef(ref, step.shard)),
      calledAt_(write.now) {}

Status WriteWait::attempt() {
  if (LockWait::attempt() == Status::kPending) {
    // JavaScript runs between the slices of a sleep, and may stage another value.
    if (payload_.empty()) {
      payload_.assign(write_.payload.bytes, write_.payload.bytes + write_.payload.length);
      write_.payload.bytes = payload_.data();
    }
    return Status::kPending;
  }
  const auto waited = static_cast<double>((os::now() - began_) / kMillisecond);
  write_.deadline += calledAt_ + waited - write_.now;
  write_.now = calledAt_ + waited;
  report_(Writer(map_, key_, write_).run(step_, true));
  return Status::kDone;
}

}  // namespace shmsync::map
