// Reading a Record, which its owner may free and use again at any moment.
#pragma once

#include <tuple>

#include "layout.h"

namespace shmsync {

// Times in a file may be anything, so the subtraction must be free to wrap.
constexpr Nanos elapsed(Nanos from, Nanos to) {
  return static_cast<Nanos>(static_cast<uint64_t>(to) - static_cast<uint64_t>(from));
}

// How long newcomers may overtake the front waiter, at most.
constexpr Nanos kStarvationTime = kMillisecond;

inline void startGrace(Record& record, Nanos now, Nanos grace) {
  record.dueAt.stage(static_cast<uint32_t>((now + grace) / kMicrosecond));
}
// Record::dueAt wraps around, so a time that is further off than any grace is one in the past.
inline Nanos graceLeft(const Record& record, Nanos now) {
  const uint32_t micros = record.dueAt.peek() - static_cast<uint32_t>(now / kMicrosecond);
  return micros * kMicrosecond <= 2 * kStarvationTime ? micros * kMicrosecond : 0;
}

// A waiter's position in its list. Links break ties, so that everyone sees the same order.
struct Arrival {
  Nanos since;
  Link link;
  Nanos age(Nanos now) const { return elapsed(since, now); }
  bool isBefore(const Arrival& other) const {
    return std::tie(since, link) < std::tie(other.since, other.link);
  }
};

// A record as it was at one instant.
struct RecordSnapshot : Arrival {
  Record* record;
  uint64_t state;
  ListId listId;
  uint32_t amount;

  // Nothing unless the record is published.
  static std::optional<RecordSnapshot> read(Record& record, Link link) {
    for (;;) {
      const uint64_t state = record.state.load();
      if (!(state & node::kPublished)) return std::nullopt;
      RecordSnapshot copy{
          {record.since.load(), link}, &record, state, record.listId.load(), record.amount.load()};
      if (copy.isCurrent()) return copy;
    }
  }

  MemberId owner() const { return node::owner(state); }
  bool is(uint64_t flags) const { return (state & flags) != 0; }
  // How much of the primitive the waiter wants.
  uint32_t share() const { return roleOf(listId) == Role::kAcquire ? amount : 1; }
  bool isDue(Nanos now) const { return graceLeft(*record, now) == 0; }
  // Whether the record still serves the same wait or lease.
  bool isCurrent() const { return node::isSameUse(record->state.load(), state); }
  bool change(uint64_t next) const { return record->state.cas(state, next); }
};

}  // namespace shmsync
