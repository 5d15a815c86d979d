#include "transaction.h"

#include <algorithm>

namespace shmsync {

void Transaction::makeLog(Space& space, uint32_t slot) {
  space.header().lastSlotWithLog.raiseTo(slot);
  space.slot(slot).log.store(space.allocate(sizeof(Log)));
}

uint64_t Transaction::finishLast(Space& space) {
  Shared<uint64_t>& word = space.header().commit;
  for (;;) {
    const uint64_t commit = word.load();
    if (!(commit & kUnfinished)) return commit;
    replay(space, commit);
    word.cas(commit, commit & ~kUnfinished);
  }
}

// The log's owner reuses it once the commit is finished, so each entry is checked after it is read.
void Transaction::replay(Space& space, uint64_t commit) {
  const Link link = space.slot(static_cast<MemberId>(commit >> 1)).log.load();
  if (link == 0) return;  // after a power cut, the slot may be older than the commit word
  const Log& log = space.block<Log>(link);
  if (log.commit.peek() != commit) return;
  const size_t length = std::min<uint64_t>(log.length.peek(), Log::kCapacity);
  for (size_t i = 0; i < length; i++) {
    const uint64_t offset = log.entries[i].offset.peek();
    const uint64_t value = log.entries[i].value.peek();
    if (space.header().commit.load() != commit) return;
    if (!write(space, commit, space.wordAt(offset), value)) return;
  }
}

// False if somebody else has finished the commit.
bool Transaction::write(Space& space, uint64_t commit, Word& word, uint64_t value) {
  const uint64_t seen = word.bits.load();
  if (space.header().commit.load() != commit) return false;
  const uint64_t wanted = Word::pack(value, serialOf(commit));
  if (seen != wanted) word.bits.cas(seen, wanted);
  return true;
}

size_t Transaction::indexOf(uint64_t offset) const {
  size_t index = 0;
  while (index < length_ && writes_[index].offset != offset) index++;
  return index;
}

// Words are told apart by offset, because each mapping of a space gives a word another address.
uint64_t Transaction::get(const Word& word) const {
  const size_t index = indexOf(space_.offsetOf(&word));
  return index < length_ ? writes_[index].value : word.load();
}

void Transaction::set(Word& word, uint64_t value) {
  const uint64_t offset = space_.offsetOf(&word);
  const size_t index = indexOf(offset);
  if (index == length_) {
    if (word.load() == value) return;
    if (length_ == Log::kCapacity) throw Error(fault::kDamaged, "its storage is corrupt");
    length_++;
  }
  writes_[index] = {&word, offset, value};
}

bool Transaction::commit() {
  if (length_ == 0) return isCurrent();
  prepare(space_, slot_);
  const uint64_t commit = (base_ / kSerialOne + 1) * kSerialOne | slot_ << 1 | kUnfinished;
  Log& log = space_.block<Log>(space_.slot(slot_).log.load());
  log.commit.stage(commit);
  log.length.stage(length_);
  for (size_t i = 0; i < length_; i++) {
    log.entries[i].offset.stage(writes_[i].offset);
    log.entries[i].value.stage(writes_[i].value);
  }
  if (!space_.header().commit.cas(base_, commit)) return false;

  for (size_t i = 0; i < length_; i++) {
    if (!write(space_, commit, *writes_[i].word, writes_[i].value)) return true;
  }
  space_.header().commit.cas(commit, commit & ~kUnfinished);
  return true;
}

}  // namespace shmsync
