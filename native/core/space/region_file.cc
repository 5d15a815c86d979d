#include "region_file.h"

#include <algorithm>
#include <cstring>

#include "../../base/error.h"
#include "../../os/patience.h"

namespace shmsync {
namespace {

using os::File;
using os::LockMode;

void checkVersion(std::optional<uint32_t> version) {
  if (!version || *version == kSignature.version) return;
  throw Error(fault::kVersion, "the file has format version " + std::to_string(*version) +
                                   ", and this release of shmsync knows versions up to " +
                                   std::to_string(kSignature.version));
}

// The first opener to find the file at its full size sets the nonce, before anything is stored.
bool hasBeenUsed(const File& file) {
  uint64_t start[offsetof(Header, nonce) / sizeof(uint64_t) + 1] = {};
  file.readStart(start, sizeof start);
  return start[std::size(start) - 1] != 0;
}

void prepare(File& file, uint64_t minimumSize) {
  // Some file systems grow a file in several steps, so a short one that has not been used is only
  // unfinished. The size is read second, since a racer may finish the file and use it meanwhile.
  const bool isUsed = hasBeenUsed(file);
  const uint64_t size = file.size();
  if (isUsed && size < minimumSize) throw Error(fault::kDamaged, "the file is truncated");
  file.allocate(std::max(size, minimumSize));
  afterWrite();
}

bool isOnlyUser(File& file) {
  return file.tryLock(token::kUsers, LockMode::kExclusive) && file.isLinked();
}

// Puts back what was there before an open that failed, unless somebody else has joined.
void undoCreation(File& file, bool created) {
  file.unpinPath();
  file.unlock(token::kUsers);
  if (!isOnlyUser(file) || hasBeenUsed(file)) return;
  created ? file.unlink() : file.makeEmpty();
}

// Alone, because another release would write another version. False if somebody has the file
// locked.
bool trySign(File& file, bool created) {
  if (!file.tryLock(token::kUsers, LockMode::kExclusive)) return false;
  try {
    if (!readRegionVersion(file)) file.writeStart(&kSignature, sizeof kSignature);
  } catch (const Error&) {
    undoCreation(file, created);
    throw;
  }
  afterWrite();
  file.unlock(token::kUsers);
  return true;
}

}  // namespace

std::optional<uint32_t> readRegionVersion(const File& file) {
  Signature found{};
  const size_t length = file.readStart(&found, sizeof found);
  if (length == 0) return std::nullopt;
  if (length < sizeof found ||
      std::memcmp(found.magic, kSignature.magic, sizeof found.magic) != 0) {
    throw Error(fault::kDamaged, "the file is not a shmsync region");
  }
  return found.version;
}

std::unique_ptr<File> joinRegionFile(const RegionOptions& options, uint64_t minimumSize) {
  Patience withRemover(1000 * kMillisecond);
  Patience withOldUsers(100 * kMillisecond);  // the locks of a dying process do not all go at once
  const auto awaitOldUsers = [&] {
    withOldUsers.waitOrThrow(
        fault::kRemoved,
        "its file, or a folder above it, was deleted or renamed while in use, and a new file would "
        "not share locks with the processes that use the old one; stop those first");
  };
  for (bool reset = options.resetIfUnused;;) {
    std::unique_ptr<File> file = File::open(options.path, options.mustOwn);
    if (File::isPathPinnedElsewhere(options.path, file.get())) {
      awaitOldUsers();
      continue;
    }
    const bool created = !file;
    if (created) {
      if (!options.create) throw Error(fault::kRemoved, "it does not exist, or has been removed");
      if (!(file = File::create(options.path, options.mode))) continue;
      afterWrite();
    }

    const bool isEmpty = !readRegionVersion(*file);
    if (isEmpty && !options.create) throw Error(fault::kDamaged, "the file is empty");
    if (reset && !isEmpty && isOnlyUser(*file)) {
      file->unlink();  // arrays may still map the old file, so it is replaced, not cleared
      afterWrite();
      reset = false;
      continue;
    }
    checkVersion(readRegionVersion(*file));  // before the lock, which would hold up a migration
    if ((isEmpty && !trySign(*file, created)) || !file->tryLock(token::kUsers, LockMode::kShared)) {
      withRemover.waitOrThrow(fault::kInUse, "another process has its file locked exclusively");
      continue;
    }
    const std::optional<uint32_t> version = readRegionVersion(*file);
    if (!file->isLinked() || !version) continue;  // removed, or emptied by a maker that failed
    checkVersion(version);

    try {
      // Since the look above, somebody may have opened another file here, and lost it.
      while (!file->pinPath() && file->isLinked()) {
        file->unpinPath();
        awaitOldUsers();
      }
      if (!file->isLinked()) continue;  // deleted by force, before the pin could be seen
      prepare(*file, minimumSize);
    } catch (const Error&) {
      if (isEmpty) undoCreation(*file, created);
      throw;
    }
    return file;
  }
}

void leaveRegionFile(File& file, bool removeIfLast) noexcept {
  try {
    file.unpinPath();
    file.unlock(token::kUsers);
    afterWrite();
    if (removeIfLast && isOnlyUser(file)) file.unlink();
    file.unlock(token::kUsers);
  } catch (const Error&) {
    // Closing the file ends its locks anyway, and a later temp() sweeps what is left.
  }
}

bool removeRegionFile(const RegionOptions& options) {
  for (;;) {
    const std::unique_ptr<File> file = File::open(options.path, options.mustOwn);
    if (!file) return false;
    readRegionVersion(*file);
    if (!file->tryLock(token::kUsers, LockMode::kExclusive)) {
      throw Error(fault::kInUse, "it cannot be removed while somebody has it open");
    }
    if (!file->isLinked()) continue;
    file->unlink();
    return true;
  }
}

}  // namespace shmsync
