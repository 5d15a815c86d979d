// The records that name one role of one primitive: its waiters, or its leases.
//
// Nothing is handed to a waiter. It is offered a turn, which its own thread must take. An offer
// that is not taken lapses, and the waiter is skipped, keeping its position, until it tries again.
// So a stopped, hung or dead waiter holds the others up once, and briefly.
//
// A waiter whose event loop runs long tasks would miss every such offer. One that keeps coming back
// too late has shown that it is alive, and is owed a turn: the next offer stands until its loop
// has had time to turn. So are the callers queued in its thread by then. If such an offer lapses
// too, they all have to earn it again.
#pragma once

#include "../../base/hash.h"
#include "../space/member.h"

namespace shmsync {

// How long an offer stands.
constexpr Nanos kLapseTime = 3 * kMillisecond;
// The same for a waiter that is owed a turn: a task of 100 ms, and time to be scheduled.
constexpr Nanos kOwedLapseTime = 150 * kMillisecond;
// How many offers an async waiter must miss to be owed a turn. The primitive is idle while that
// offer stands, so this limits what one slow loop costs the others, to about a fifth of their time.
constexpr unsigned kMissesUntilOwed = 4;
// How long a waiter stays alert before it may leave the watch to an older one.
constexpr Nanos kDozeTime = 40 * kMillisecond;

class WaitList {
 public:
  WaitList(Member& member, ListId listId)
      : member_(member),
        id_(listId),
        chain_(member.space(), member.space().header().records[mix(listId) % kRecordBuckets]) {}

  Member& member() const { return member_; }
  ListId id() const { return id_; }
  // Moves on after a record is published in this list, and before its owner next tries.
  Shared<uint64_t>& joins() const {
    return member_.space().header().joins[mix(id_) % kJoinCounters];
  }

  // A quick test: true if no record has ever been in this list's bucket.
  bool isUnused() const {
    return !chain_.find([](const Record&, Link) { return true; });
  }

  // Publishes a record of this thread.
  RecordSnapshot join(uint64_t flags, Nanos since, uint32_t amount) const;
  static void leave(Record& record);

  template <class Visit>
  void forEach(Visit visit) const {
    forEach(visit, [](const Record&) { return true; });
  }
  // `mayMatter` spares the reading of a record that a glance rules out.
  template <class Visit, class Glance>
  void forEach(Visit visit, Glance mayMatter) const {
    chain_.find([&](Record& record, Link link) {
      if (record.listId.load() != id_ || !mayMatter(record)) return false;
      const std::optional<RecordSnapshot> entry = RecordSnapshot::read(record, link);
      if (entry && entry->listId == id_) visit(*entry);
      return false;
    });
  }

  template <class Filter>
  std::optional<RecordSnapshot> oldest(Filter filter) const {
    std::optional<RecordSnapshot> first;
    forEach([&](const RecordSnapshot& entry) {
      if ((!first || entry.isBefore(*first)) && filter(entry)) first = entry;
    });
    return first;
  }

  // The longest waiter that is able to run.
  std::optional<RecordSnapshot> front() const {
    return oldest([](const RecordSnapshot& entry) { return !entry.is(Record::kSkipped); });
  }

  // True if the waiter is going to try. If not, it has gone or been skipped: look again.
  bool offer(const RecordSnapshot& entry) const;
  // Offers a turn to the front waiter, if there is one and `mayGo` accepts it.
  template <class Filter>
  void offerFront(Filter mayGo) const {
    offerInOrder(
        [&](const RecordSnapshot& next, uint64_t kept) { return kept == 0 && mayGo(next); });
  }
  // The same for a primitive that can serve several at once. A waiter that is owed a turn may be
  // long in coming, so the offers go on past it. `mayGo` is told the amount to keep for such
  // waiters.
  template <class Filter>
  void offerInOrder(Filter mayGo) const {
    std::optional<Arrival> passed;
    uint64_t kept = 0;
    const auto isNext = [&](const RecordSnapshot& waiter) {
      return !waiter.is(Record::kSkipped) && (!passed || passed->isBefore(waiter));
    };
    while (const std::optional<RecordSnapshot> next = oldest(isNext)) {
      // One that has an offer already, or cannot run, is asked anyway so that it can be skipped.
      if (!next->is(Record::kWoken) && !isBlocked(*next) && !mayGo(*next, kept)) return;
      if (!offer(*next)) continue;
      if (!next->is(Record::kOwed)) return;
      passed = *next;
      kept += next->share();
    }
  }
  // Offers a turn to every waiter that `mayGo` accepts.
  template <class Filter>
  void offerEach(Filter mayGo) const {
    for (bool again = true; std::exchange(again, false);) {
      forEach([&](const RecordSnapshot& waiter) {
        if (!waiter.is(Record::kWoken) && mayGo(waiter) && !offer(waiter)) again = true;
      });
    }
  }
  void offerAll() const {
    offerEach([](const RecordSnapshot&) { return true; });
  }
  // Tells a waiter that it has just been marked as woken. True if that proved it to be alive.
  bool wake(const RecordSnapshot& entry) const;

  // The longest waiter that has no offer keeps a close watch for deaths. The rest doze.
  std::optional<RecordSnapshot> watcher() const;
  void wakeWatcher() const;

  void reapDeadFront() const;
  // Reaps the dead among those that `filter` accepts.
  template <class Filter>
  void reapDead(Filter filter) const {
    forEach([&](const RecordSnapshot& entry) {
      if (filter(entry)) reapIfDead(entry);
    });
  }
  bool reapIfDead(const RecordSnapshot& entry) const;

 private:
  Link takeRecord() const;
  // An async waiter cannot run while its thread is blocked.
  bool isBlocked(const RecordSnapshot& entry) const {
    return entry.is(Record::kAsync) && member_.space().slot(entry.owner()).blockedOn.load() != 0;
  }

  Member& member_;
  const ListId id_;
  const Chain<Record> chain_;
};

}  // namespace shmsync
