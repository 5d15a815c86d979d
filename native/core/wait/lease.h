// A lease is a record in which one thread counts its own shares of a primitive: read holds, permits
// or tasks. Its thread changes the count from JavaScript with one compare-and-swap, on a cache line
// that nobody else is using, until another thread needs to know of every change and revokes it.
// A dead thread's shares go with its lease.
#pragma once

#include "wait_list.h"

namespace shmsync {

class Lease {
 public:
  // The lease word is the count, above this bit. Only the lease's own thread clears it.
  static constexpr uint32_t kRevoked = Record::kLeaseRevoked;
  static constexpr uint32_t kOne = 2;
  static constexpr uint32_t kMaxCount = (1u << 30) - 1;

  static Link open(Member& member, ListId listId) {
    return WaitList(member, listId).join(0, os::now(), 0).link;
  }
  Lease(Member& member, Link link) : record_(member.space().block<Record>(link)) {}
  void close() { WaitList::leave(record_); }

  uint32_t count() const { return record_.lease.load() / kOne; }
  // Until it is revoked, the thread may move the count between 0 and what it is now. The caller
  // publishes the renewal, with an atomic change to the word that its rivals change too.
  void renew(uint32_t count) {
    record_.amount.stage(count);
    record_.lease.stage(count * kOne);
  }
  void revoke(uint32_t count) { record_.lease.store(count * kOne | kRevoked); }

 private:
  Record& record_;
};

// All the leases on one primitive.
class Leases {
 public:
  Leases(Member& member, ListId listId) : list_(member, listId) {}

  static uint32_t countOf(const RecordSnapshot& lease) {
    const uint32_t word = lease.record->lease.load();
    return lease.isCurrent() ? word / Lease::kOne : 0;
  }

  // The shares held now, dead threads' among them.
  uint64_t held() const {
    return sum([](const RecordSnapshot&, uint32_t word) { return word / Lease::kOne; });
  }
  // The same, and one of those that have them.
  struct Holders {
    uint64_t held;
    MemberId one;
  };
  Holders holders() const {
    MemberId one = 0;
    const uint64_t held = sum([&](const RecordSnapshot& lease, uint32_t word) {
      if (word >= Lease::kOne) one = lease.owner();
      return word / Lease::kOne;
    });
    return {held, one};
  }
  // Whether `wanted` more shares fit within `limit`, however the leases are used without a renewal.
  // It revokes leases to make that so. A holder's lease is revoked in vain only for a caller that
  // `willWait`, and so must hear of the release.
  bool makeRoom(uint64_t wanted, uint64_t limit, bool willWait) const {
    uint64_t held = wanted;
    uint64_t leased = wanted;
    list_.forEach(
        [&](const RecordSnapshot& lease) {
          uint32_t word = lease.record->lease.load();
          const uint32_t amount = lease.record->amount.load();
          if (word == 0 && leased + amount > limit)
            word = lease.record->lease.set(Lease::kRevoked) | Lease::kRevoked;
          if (!lease.isCurrent()) return;
          held += word / Lease::kOne;
          leased += word & Lease::kRevoked ? word / Lease::kOne : amount;
        },
        mayCount);
    return leased <= limit || ((willWait || held <= limit) && revokeAll() + wanted <= limit);
  }
  // Sends every later change through the core, and returns the shares held. A `caller` that names
  // itself saves an atomic step, since nobody else changes its count; a notifier must not.
  uint64_t revokeAll(MemberId caller = 0) const {
    return sum([=](const RecordSnapshot& lease, uint32_t word) {
      if (word & Lease::kRevoked) return word / Lease::kOne;
      if (lease.owner() != caller) return lease.record->lease.set(Lease::kRevoked) / Lease::kOne;
      lease.record->lease.stage(word | Lease::kRevoked);
      return word / Lease::kOne;
    });
  }
  void reapDeadHolders() const {
    list_.reapDead([](const RecordSnapshot& lease) { return countOf(lease) > 0; });
  }

 private:
  static constexpr auto mayCount = [](const Record& record) {
    return record.lease.load() != Lease::kRevoked;
  };

  template <class Measure>
  uint64_t sum(Measure measure) const {
    uint64_t total = 0;
    const auto add = [&](const RecordSnapshot& lease) {
      const uint32_t count = measure(lease, lease.record->lease.load());
      if (lease.isCurrent()) total += count;
    };
    list_.forEach(add, mayCount);
    return total;
  }

  const WaitList list_;
};

}  // namespace shmsync
