// One write to a map, with the cleaning that it needs first.
#pragma once

#include <functional>
#include <vector>

#include "../primitives/payload.h"
#include "budget.h"
#include "held_shard.h"

namespace shmsync::map {

enum class Operation : uint8_t {
  kSet,
  kUpdate,  // a set that keeps the deadline of an entry that is there
  kDelete,
  kIncrement,
  kExpire,
  kReserve,  // sets a placeholder
  kClear,    // of one shard
};

// What a write does with one latch held.
struct Step {
  enum Task : uint8_t { kWrite, kCompact, kExpire, kEvictYoung, kEvictOld };

  static Step from(uint32_t code) {
    return {code % kMaxShards, static_cast<Task>(code / kMaxShards)};
  }
  uint32_t code() const { return task * kMaxShards + shard; }

  uint32_t shard;
  Task task;
};

struct Write {
  // Versions that no entry has.
  static constexpr uint64_t kAbsent = 0;
  static constexpr uint64_t kAnyVersion = 2;

  Operation operation;
  double now;
  double deadline;
  // The write is made only if the key has this version. An increment leaves the version as it is,
  // so a number must also be equal to `number`.
  uint64_t version;
  uint64_t number;  // the bits of a double; for kIncrement, what to add
  Payload payload;
};

enum class Result : int32_t {
  kDone,
  kAbsent,  // there was nothing to delete or expire
  kConflict,
  kNotANumber,
  kBlocked,  // the caller must wait for the latch of a step, with a WriteWait
};

struct Report {
  Result result;
  double value = 0;  // the sum, the placeholder's version, or the code of the blocked step
};

class Writer {
 public:
  Writer(const MapUse& map, const Key& key, const Write& write);

  Step ownStep() const { return {hash_.shard(seed_), Step::kWrite}; }
  // Throws kFull if there is no room. With `isHeld`, the caller has taken the first step's latch.
  Report run(Step step, bool isHeld);

 private:
  enum class Shortage : uint8_t { kNone, kEntries, kBlocks, kFileSystem };

  Report apply(HeldShard& held);
  bool isExpected(const Entry& entry, bool isPresent) const;
  Report increment(HeldShard& held, const Position& position, bool isPresent);
  Report put(HeldShard& held, Position position, const Payload& payload, double deadline);
  bool admit(HeldShard& held, uint64_t growth);
  std::optional<uint32_t> addSegment(HeldShard& held, Shape shape, bool grows);
  void clean(HeldShard& held, Step::Task task);
  Step planCleaning();
  bool mayEvict(const Budget& budget) const;
  [[noreturn]] void throwFull() const;

  const MapUse& map_;
  const Key& key_;
  const Write& write_;
  const uint64_t seed_;
  const Hash hash_;
  Shortage shortage_ = Shortage::kNone;
  bool canCompact_ = true;
  bool isLastLook_ = false;
  uint64_t steps_ = 0;
  uint64_t examinedBytes_ = 0;  // by this write's evictions
  uint64_t evictedBytes_ = 0;
};

// Waits for the latch of a blocked step, and goes on with the write in the same native call.
class WriteWait final : public LockWait {
 public:
  WriteWait(const Caller& caller, Ref ref, const Key& key, const Write& write, Step step,
            std::function<void(Report)> report);

 private:
  Mutex& mutex() override { return latch_; }
  Status attempt() override;

  const MapUse map_;
  const Key key_;
  Write write_;
  const Step step_;
  const std::function<void(Report)> report_;
  Mutex latch_;
  const double calledAt_;
  const Nanos began_ = os::now();
  std::vector<std::byte> payload_;
};

}  // namespace shmsync::map
