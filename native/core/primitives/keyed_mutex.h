// A lock for every string, with no memory kept for those that nobody holds.
//
// To take a key, a thread publishes a claim that spells it out and then looks for a rival claim.
// Of two racers at least one sees the other and backs off. Keys share no lock on the way, so not
// even a stopped thread can hold up another key.
#pragma once

#include <string_view>
#include <vector>

#include "claims.h"
#include "mutex.h"

namespace shmsync {

// A key of one KeyedMutex, padded with zeros to whole words. It does not own the words.
struct KeyText {
  static constexpr size_t kMaxLength = 1024;

  KeyText(Space& space, uint64_t tableId, const uint64_t* text, size_t codeUnits);
  size_t wordCount() const { return wordsFor(length * 2); }

  uint64_t table;  // the KeyedMutex's number in its space
  const uint64_t* words;
  size_t length;
  uint64_t hash;
};

// A KeyText that owns its words.
class KeyCopy {
 public:
  explicit KeyCopy(const KeyText& key)
      : words_(key.words, key.words + key.wordCount()), text_(key) {
    text_.words = words_.data();
  }
  KeyCopy(const KeyCopy&) = delete;
  const KeyText& text() const { return text_; }

 private:
  std::vector<uint64_t> words_;
  KeyText text_;
};

// A claim as it was at one instant.
struct ClaimSnapshot {
  Claim* claim;
  Link link;
  uint64_t state;
  MemberId owner() const { return node::owner(state); }
  bool change(uint64_t next) const { return claim->state.cas(state, next); }
};

class KeyedMutex {
 public:
  KeyedMutex(Member& member, const KeyText& key)
      : member_(member), key_(key), waiters_(member, listIdOf(key.hash, Role::kKey)) {}

  // Takes a key that nobody holds or is overdue for, and returns its claim or else 0.
  Link tryFastLock(uint64_t flags);
  Release unlock(bool guarded);
  // The same for a caller that knows the claim, and so need not look for it.
  static Release unlock(Member& member, Link claim, bool guarded);
  void markRecovered();
  // For a migration: leaves the key as if its holder had died.
  void restoreAbandoned(Identity deadOwner, bool disposable);
  // The claim that holds the key, or that it was abandoned with.
  std::optional<ClaimSnapshot> holder() const;

  static bool hasBusyKey(Member& by, Ref table);
  static void sweep(Member& by, uint32_t slot);
  static void survey(Space& space, Survey& survey);
  // Nothing if the claim has changed hands since `entry` was read.
  static std::optional<std::u16string> textOf(Space& space, const ClaimSnapshot& entry);

 private:
  friend class KeyWait;
  template <class Filter>
  std::optional<ClaimSnapshot> find(Filter filter) const;
  ClaimSnapshot takeClaim(bool mayDispose);
  ClaimSnapshot makeClaim();
  Link claim(uint64_t flags);
  void keepPresent(Claim& mine) const;
  void dispatch();
  void repair();

  Member& member_;
  const KeyText key_;
  const WaitList waiters_;
};

// Ends with the key held: as kAbandoned if the caller must recover or unlock, else as kDone.
class KeyWait final : public BargingWait {
 public:
  KeyWait(const Caller& caller, const KeyText& key, uint64_t flags);

 private:
  Status attempt() override;
  void dispatch() override { mutex_.dispatch(); }
  void repair() override { mutex_.repair(); }
  MemberId holder() override;
  MemberId obstacle() override;
  Status take();

  const KeyCopy key_;
  KeyedMutex mutex_;
  const uint64_t flags_;
};

inline constexpr KindTraits kKeyedMutexTraits = {
    .kind = Kind::kKeyedMutex,
    .cellSize = fixedSize<kBlockSize>,
    .sweepNodes = KeyedMutex::sweep,
    .surveyNodes = KeyedMutex::survey,
    .isBusy = KeyedMutex::hasBusyKey,
};

}  // namespace shmsync
