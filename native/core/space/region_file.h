// The life of a region's file: making it, joining its users, and removing it when it has none.
//
// Every user holds a shared lock on the file. Whoever unlinks it holds that lock exclusively, and
// an opener checks, once it has the lock, that the path still leads to the file it opened. Whoever
// writes the signature holds it exclusively too. The other steps of making a region need no lock:
// each writes the same bytes whoever takes it, and however often.
#pragma once

#include "layout.h"

namespace shmsync {

// The tokens that are locked on a region's file.
namespace token {
constexpr uint64_t kUsers = 0;
constexpr uint64_t reservation(uint32_t slot) { return slot; }
constexpr uint64_t life(MemberId id) { return kSlots + id; }
constexpr uint64_t kMigration = life(kMemberIdMask) + 1;
}  // namespace token

struct RegionOptions {
  std::string path;
  bool mustOwn = false;  // the path is in a public directory, where anyone could plant a file
  bool create = true;
  bool resetIfUnused = false;
  bool temporary = false;  // its last user removes it
  uint32_t mode = 0600;
  bool observe = false;  // the opener only looks, and must change nothing
};

// The file's format version, or nothing if it is empty. Throws if it is not a region.
std::optional<uint32_t> readRegionVersion(const os::File& file);

// Opens the file as one of its users. It has a known signature and at least `minimumSize` bytes.
std::unique_ptr<os::File> joinRegionFile(const RegionOptions& options, uint64_t minimumSize);
void leaveRegionFile(os::File& file, bool removeIfLast) noexcept;
// False if there was no such file.
bool removeRegionFile(const RegionOptions& options);

}  // namespace shmsync
