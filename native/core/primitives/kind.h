// What a kind of primitive tells the rest of the core about itself. Each primitive's header ends
// with its KindTraits, and recovery/kinds.cc lists them.
#pragma once

#include "../space/directory.h"
#include "../space/storage.h"

namespace shmsync {

// Collects the blocks in use while a file is verified.
class Survey {
 public:
  // Throws unless the `size` bytes at `link` lie in the heap, and (later) if anything overlaps
  // them.
  virtual void add(Link link, uint64_t size) = 0;

 protected:
  ~Survey() = default;
};

// A step that is left null is one that the kind has no need of.
struct KindTraits {
  Kind kind;
  // The bytes of a cell. With parameters of zero, the least that the steps below may touch.
  uint64_t (*cellSize)(const Parameters& parameters);

  // Removes from one cell the ids of the members of a vacant slot.
  void (*sweepCell)(Member& by, Ref ref, uint32_t slot) = nullptr;

  // Runs before a dead member's record of `reapedRole` is freed. The record's list names the cell.
  Role reapedRole = {};
  void (*beforeReap)(Member& by, Ref ref, const RecordSnapshot& dead) = nullptr;

  // For a kind that keeps nodes outside its cells. Each runs once for the whole space.
  void (*sweepNodes)(Member& by, uint32_t slot) = nullptr;
  void (*surveyNodes)(Space& space, Survey& survey) = nullptr;

  // For a kind whose cell is a StorageCell. Appends every block that the object refers to, or that
  // its repair needs. It runs in any thread while others work, and must not wait. A stale id is
  // harmless, but a block that is missed is freed: return false if that could have happened.
  bool (*listBlocks)(Space& space, Ref ref, std::vector<BlockId>& ids) = nullptr;

  // Whether the cell is a SettingsCell, as every StorageCell is.
  bool hasSettings = false;
  // Runs after a resize, while others are using the object.
  void (*settingsChanged)(Member& by, Ref ref) = nullptr;

  // For deletion: see recovery/objects.h. Whether it is held in a way that no record of it shows.
  bool (*isBusy)(Member& by, Ref ref) = nullptr;
  // For a lock whose fast path is in lib/. Takes it if it is free.
  bool (*tryLockForGood)(Member& by, Ref ref) = nullptr;
  // Makes the fast paths of a deleted object fail. Every sweep repeats it, in place of sweepCell.
  void (*afterRemoval)(Member& by, Ref ref) = nullptr;
};

template <uint64_t kBytes>
uint64_t fixedSize(const Parameters&) {
  return kBytes;
}

}  // namespace shmsync
