// The parts that the cells of different kinds have in common.
#pragma once

#include "../../base/error.h"
#include "layout.h"

namespace shmsync {

[[noreturn]] inline void throwRemovedObject() {
  throw Error(fault::kRemoved, "the object has been deleted from it");
}

// Every cell but an array's begins with these.
struct CellHead {
  // In a region, `stamp` is zero, kRemoved, or the mark of a member that is about to delete the
  // object. In process memory its low four bits are the kind, so it is never one of those.
  static constexpr uint32_t kRemoved = 1 << 4;
  static constexpr uint32_t deletingBy(MemberId id) { return id << 8; }
  static constexpr bool isDeleting(uint32_t stamp) { return stamp != 0 && stamp % 256 == 0; }

  Shared<uint32_t> word;   // what the fast path in lib/ operates on
  Shared<uint32_t> stamp;  // in process memory: the kind, and which copy of the package owns it

  bool isRemoved() const { return stamp.load() == kRemoved; }
  void checkPresent() const {
    if (isRemoved()) [[unlikely]]
      throwRemovedObject();
  }
  // For a member that has just published a hold or a wait. A deleter may have looked too early to
  // see it, so its deletion is called off. False if the object has been deleted already.
  bool keepPresent() {
    for (;;) {
      const uint32_t seen = stamp.load();
      if (!isDeleting(seen)) [[likely]]
        return seen != kRemoved;
      stamp.cas(seen, 0);
    }
  }
};

constexpr size_t kSettings = 3;

// The start of the cell of a kind with settings, such as a capacity. See settings.h.
struct SettingsCell : CellHead {
  Word settings[kSettings];
  Word askedIn;  // the last session in which somebody asked for the object, or 0

  // It may change at any time.
  uint64_t setting(size_t index) const { return settings[index].load(); }
};

// The start of the cell of a kind with bulk storage. See storage.h.
struct StorageCell : SettingsCell {
  Word firstExtent;
  Word storedBlocks;
  Shared<Kind> kind;
  uint16_t reserved[3];

  uint64_t storedBytes() const { return storedBlocks.load() * kBlockSize; }
};

static_assert(sizeof(SettingsCell) == 40 && sizeof(StorageCell) == 64);

}  // namespace shmsync
