// The records that name one lane of one primitive: its queue of waiters, or its leases.
//
// Nothing is handed to a waiter. It is offered a turn, which its own thread must take; an offer
// that is not taken lapses, and the waiter is skipped, keeping its place, until it shows life. So a
// stopped process, a busy event loop or a corpse holds the others up once, and briefly.
#pragma once

#include <tuple>

#include "hash.h"
#include "thread.h"

namespace shmsync {

// How long newcomers may overtake a waiter.
constexpr Nanos kStarvationTime = kMillisecond;
// How long an offer stands.
constexpr Nanos kLapseTime = 3 * kMillisecond;
// How long a waiter stays alert before it may leave the watch to an older one.
constexpr Nanos kDozeTime = 40 * kMillisecond;

// Times in a file may be anything, so the subtraction must be free to wrap.
constexpr Nanos elapsed(Nanos from, Nanos to) {
  return static_cast<Nanos>(static_cast<uint64_t>(to) - static_cast<uint64_t>(from));
}

// A place in line. Links break ties, so that everyone sees the same order.
struct Place {
  Nanos since;
  Link link;
  Nanos age(Nanos now) const { return elapsed(since, now); }
  bool isBefore(const Place& other) const {
    return std::tie(since, link) < std::tie(other.since, other.link);
  }
};

// A record as it was at one instant.
struct Entry : Place {
  Record* record;
  uint64_t state;
  Key key;
  uint32_t amount;

  // Nothing unless the record is published.
  static std::optional<Entry> read(Record& record, Link link) {
    for (;;) {
      const uint64_t state = record.state.load();
      if (!(state & node::kPublished)) return std::nullopt;
      Entry entry{
          {record.since.load(), link}, &record, state, record.key.load(), record.amount.load()};
      if (entry.isCurrent()) return entry;
    }
  }

  ThreadId owner() const { return node::owner(state); }
  bool is(uint64_t flags) const { return (state & flags) != 0; }
  // Whether the record still serves the same wait or lease.
  bool isCurrent() const { return node::isSameUse(record->state.load(), state); }
  bool change(uint64_t next) const { return record->state.cas(state, next); }
};

class Line {
 public:
  Line(Thread& thread, Key key)
      : thread_(thread),
        key_(key),
        chain_(thread.space(), thread.space().header().records[mix(key) % kRecordBuckets]) {}

  Thread& thread() const { return thread_; }
  Key key() const { return key_; }

  // Publishes a record of this thread.
  Entry join(uint64_t flags, Nanos since, uint32_t amount) const;
  static void leave(Record& record);

  template <class Visit>
  void forEach(Visit visit) const {
    forEach(visit, [](const Record&) { return true; });
  }
  // `mayMatter` spares the reading of a record that a glance rules out.
  template <class Visit, class Glance>
  void forEach(Visit visit, Glance mayMatter) const {
    chain_.find([&](Record& record, Link link) {
      if (record.key.load() != key_ || !mayMatter(record)) return false;
      const std::optional<Entry> entry = Entry::read(record, link);
      if (entry && entry->key == key_) visit(*entry);
      return false;
    });
  }

  template <class Filter>
  std::optional<Entry> oldest(Filter filter) const {
    std::optional<Entry> first;
    forEach([&](const Entry& entry) {
      if ((!first || entry.isBefore(*first)) && filter(entry)) first = entry;
    });
    return first;
  }

  // The longest waiter that is able to run.
  std::optional<Entry> front() const {
    return oldest([](const Entry& entry) { return !entry.is(Record::kSkipped); });
  }

  // True if the waiter is going to try. If not, it has gone or been skipped: look again.
  bool offer(const Entry& entry) const;
  // Offers a turn to the front waiter, if there is one and `mayGo` accepts it.
  template <class Filter>
  void offerFront(Filter mayGo) const {
    while (const std::optional<Entry> first = front()) {
      // One that has an offer already, or cannot run, is asked anyway so that it can be skipped.
      const bool isAsked = mayGo(*first) || first->is(Record::kWoken) || isBlocked(*first);
      if (!isAsked || offer(*first)) return;
    }
  }
  void offerAll() const;
  // Tells a waiter that it has just been marked as woken. True if that proved it to be alive.
  bool notify(const Entry& entry) const;

  // The longest waiter that has no offer keeps a close watch for deaths. The rest doze.
  std::optional<Entry> watcher() const;
  void rouseWatcher() const;

  void buryDeadFront() const;
  // Buries the dead among those that `filter` accepts.
  template <class Filter>
  void buryDead(Filter filter) const {
    forEach([&](const Entry& entry) {
      if (filter(entry)) buryIfDead(entry);
    });
  }
  bool buryIfDead(const Entry& entry) const;

 private:
  Link takeRecord() const;
  // An async waiter cannot run while its thread is blocked.
  bool isBlocked(const Entry& entry) const {
    return entry.is(Record::kAsync) && thread_.space().slot(entry.owner()).blockedOn.load() != 0;
  }

  Thread& thread_;
  const Key key_;
  const Chain<Record> chain_;
};

}  // namespace shmsync
