#include "posix_pin.h"

#include "../base/hash.h"

namespace shmsync::os {
namespace {

// The bytes of one directory that stand for one path, and those among them that stand for one file.
struct Mark {
  static constexpr uint64_t kLength = 1 << 20;
  uint64_t start;
  std::vector<uint64_t> bytes;  // in rising order; none if there is no file
};

uint64_t rangeFor(uint64_t hash) { return (hash >> 22) * Mark::kLength; }

// The mark on the file's own directory that every release sets and reads. It has room for only part
// of the inode number.
Mark shortMark(std::string_view name, const struct stat* file) {
  Mark mark{rangeFor(hashText(name)), {}};
  if (file) mark.bytes.push_back(mark.start + 1 + file->st_ino % (Mark::kLength - 2));
  return mark;
}

// One byte for each 16 bits of the identity, so that no two files of a device have the same mark.
// The bytes are never adjacent, because the system would merge their locks.
Mark fullMark(uint64_t pathHash, const struct stat* file) {
  constexpr uint64_t kAboveShortMarks = 1ull << 62;
  Mark mark{kAboveShortMarks + rangeFor(pathHash), {}};
  if (!file) return mark;
  const uint64_t identity = file->st_ino ^ mix(static_cast<uint64_t>(file->st_dev));
  for (uint64_t digit = 0; digit < 4; digit++) {
    mark.bytes.push_back(mark.start + 1 + (digit << 17) + (identity >> digit * 16 & 0xffff));
  }
  return mark;
}

// Some file systems that a path passes through, such as an automounter's, have no locks.
bool lockDirectory(int directory, int command, struct flock& lock) {
  if (uninterrupted([&] { return fcntl(directory, command, &lock); }) == 0) return true;
  if (errno == ENOLCK) fail("lock its directory");
  return false;
}

// A longer lock is not a pin. On macOS, flock(2) on a directory shows as a lock on all its bytes.
bool hasPinIn(int directory, uint64_t start, uint64_t end) {
  struct flock lock = rangeLock(F_WRLCK, start, end - start);
  return lockDirectory(directory, F_OFD_GETLK, lock) && lock.l_type != F_UNLCK && lock.l_len == 1;
}

bool hasOtherMark(int directory, const Mark& mark) {
  uint64_t from = mark.start;
  for (const uint64_t byte : mark.bytes) {
    if (hasPinIn(directory, from, byte)) return true;
    from = byte + 1;
  }
  return hasPinIn(directory, from, mark.start + Mark::kLength);
}

void setMark(int directory, const Mark& mark) {
  for (const uint64_t byte : mark.bytes) {
    struct flock lock = rangeLock(F_RDLCK, byte, 1);
    lockDirectory(directory, F_OFD_SETLK, lock);
  }
}

// Calls visit(directory, marks) for each directory of the path that can be read, from the file up.
//
// Beyond a mount point, one path may rightly lead to a different file for each process, as /tmp
// does under systemd's PrivateTmp. So the directories above a mount point are marked for the
// directory that holds the mount point, and not for the file.
template <class Visit>
void forEachDirectory(const std::string& path, const struct stat* file, Visit visit) {
  struct stat aboveMount;
  const struct stat* target = file;
  size_t pastTarget = 0;  // how much of the path follows the target
  for (size_t end = path.size(), slash; end > 0; end = slash) {
    slash = path.rfind('/', end - 1);
    if (slash == std::string::npos) return;
    const std::string parent = path.substr(0, slash + 1);
    const std::string_view rest = std::string_view(path).substr(slash + 1);
    const bool isOwnDirectory = end == path.size();
    if (!isOwnDirectory && isMountedOver(parent, path.substr(slash + 1, end - slash - 1))) {
      if (stat(parent.c_str(), &aboveMount) != 0) return;
      target = &aboveMount;
      pastTarget = path.size() - slash;
    } else if (Descriptor directory = openDirectory(parent); directory >= 0) {
      std::vector<Mark> marks{fullMark(mix(hashText(rest) + pastTarget), target)};
      if (isOwnDirectory) marks.push_back(shortMark(rest, file));
      visit(std::move(directory), marks);
    }
  }
}

}  // namespace

// Each mark is set before it is checked, so of two openers with different files one sees the other.
bool PathPin::take(const std::string& path, const struct stat& file) {
  bool isAlone = true;
  forEachDirectory(path, &file, [&](Descriptor opened, const std::vector<Mark>& marks) {
    const int directory = directories_.emplace_back(std::move(opened));
    for (const Mark& mark : marks) {
      setMark(directory, mark);
      if (hasOtherMark(directory, mark)) isAlone = false;
    }
  });
  return isAlone;
}

// A child between fork and exec has a copy of each descriptor, so closing is not enough.
void PathPin::release() noexcept {
  for (const Descriptor& directory : directories_) unlockAll(directory);
  directories_.clear();
}

bool PathPin::isTakenForAnother(const std::string& path, const struct stat* file) {
  bool isTaken = false;
  forEachDirectory(path, file, [&](Descriptor directory, const std::vector<Mark>& marks) {
    for (const Mark& mark : marks) isTaken = isTaken || hasOtherMark(directory, mark);
  });
  return isTaken;
}

}  // namespace shmsync::os
