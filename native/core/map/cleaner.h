// Getting room back, one segment at a time, with the shard's latch held.
//
// Eviction is S3-FIFO. Each generation gives up its oldest segment. An entry there that has been
// read moves to the old generation with one read less to its name, and the rest are dropped. The
// young generation goes first for as long as it has its share of the map, so keys that are written
// and never read push out only each other.
#pragma once

#include "held_shard.h"

namespace shmsync::map {

// How long a placeholder is left alone before the cleaner asks whether its thread is alive.
constexpr double kPlaceholderMilliseconds = 1000;

class Cleaner {
 public:
  Cleaner(HeldShard& held, double now) : held_(held), now_(now) {}

  // Drops the expired entries of one segment. False if no segment may have any.
  bool expire();
  // Moves the live entries out of the segment that has most to gain. False if that freed nothing.
  bool compact();
  // Empties the generation's oldest segment, and returns its size.
  uint32_t evict(Generation generation);

  // The part of the shard's upkeep that falls to one write.
  void takeStep();
  // A write that opens a segment calls this. Even a full map needs fewer steps than it asks for.
  static void earnSteps(Shard& shard) { shard.steps.stage(16); }

 private:
  template <class Wanted, class Visit>
  void forEachLive(uint32_t row, Wanted wanted, Visit visit);
  bool isExpired(const Entry& entry);
  bool move(const Position& position, Hash hash, Generation to, Shape shape);
  std::optional<uint32_t> roomFor(Generation generation, uint32_t bytes);

  HeldShard& held_;
  const double now_;
};

}  // namespace shmsync::map
