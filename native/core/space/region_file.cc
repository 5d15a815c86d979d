#include "region_file.h"

#include <chrono>
#include <cstring>
#include <thread>

#include "../../base/error.h"

namespace shmsync {
namespace {

using os::File;
using os::LockMode;

// Paces the retries of an opener that has met somebody else's half-done step.
class Patience {
 public:
  explicit Patience(Nanos limit) : limit_(limit) {}
  void waitOrThrow(const char* code, const char* message) {
    if ((waited_ += kStep) > limit_) throw Error(code, message);
    std::this_thread::sleep_for(std::chrono::nanoseconds(kStep));
  }

 private:
  static constexpr Nanos kStep = kMillisecond;
  const Nanos limit_;
  Nanos waited_ = 0;
};

// The file's format version, or nothing if it is empty.
std::optional<uint32_t> readVersion(const File& file) {
  Signature found{};
  const size_t length = file.readStart(&found, sizeof found);
  if (length == 0) return std::nullopt;
  if (length < sizeof found ||
      std::memcmp(found.magic, kSignature.magic, sizeof found.magic) != 0) {
    throw Error(fault::kDamaged, "the file is not a shmsync region");
  }
  return found.version;
}

void prepare(File& file, uint64_t minimumSize) {
  const std::optional<uint32_t> version = readVersion(file);
  if (!version) {
    file.writeStart(&kSignature, sizeof kSignature);
    afterWrite();
  } else if (*version != kSignature.version) {
    throw Error(fault::kVersion, "the file has format version " + std::to_string(*version) +
                                     ", and this release of shmsync knows version " +
                                     std::to_string(kSignature.version));
  }
  const uint64_t size = file.size();
  if (size > sizeof(Signature) && size < minimumSize) {
    throw Error(fault::kDamaged, "the file is truncated");
  }
  file.allocate(std::max(size, minimumSize));
  afterWrite();
}

bool isOnlyUser(File& file) {
  return file.tryLock(token::kUsers, LockMode::kExclusive) && file.isLinked();
}

// Puts back what was there before an open that failed, unless somebody else has joined.
void undoCreation(File& file, bool created) {
  file.unpinName();
  file.unlock(token::kUsers);
  if (!isOnlyUser(file) || file.size() > sizeof(Signature)) return;
  created ? file.unlink() : file.makeEmpty();
}

}  // namespace

std::unique_ptr<File> joinRegionFile(const RegionOptions& options, uint64_t minimumSize) {
  Patience withRemover(1000 * kMillisecond);
  Patience withOldUsers(20 * kMillisecond);  // the locks of a dying process do not all go at once
  for (bool reset = options.resetIfUnused;;) {
    std::unique_ptr<File> file = File::open(options.path, options.mustOwn);
    if (File::isNamePinnedElsewhere(options.path, file.get())) {
      withOldUsers.waitOrThrow(fault::kRemoved,
                               "its file was deleted while in use, and a new one would not share "
                               "locks with the processes that still use it; stop those first");
      continue;
    }
    const bool created = !file;
    if (created) {
      if (!options.create) throw Error(fault::kRemoved, "it does not exist, or has been removed");
      if (!(file = File::create(options.path, options.mode))) continue;
      afterWrite();
    }

    const bool isEmpty = !readVersion(*file);
    if (isEmpty && !options.create) throw Error(fault::kDamaged, "the file is empty");
    if (reset && !isEmpty && isOnlyUser(*file)) {
      file->unlink();  // arrays may still map the old file, so it is replaced, not cleared
      afterWrite();
      reset = false;
      continue;
    }
    if (!file->tryLock(token::kUsers, LockMode::kShared)) {
      withRemover.waitOrThrow(fault::kInUse, "another process has its file locked exclusively");
      continue;
    }
    if (!file->isLinked()) continue;

    try {
      file->pinName();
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
    file.unpinName();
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
    readVersion(*file);
    if (!file->tryLock(token::kUsers, LockMode::kExclusive)) {
      throw Error(fault::kInUse, "it cannot be removed while somebody has it open");
    }
    if (!file->isLinked()) continue;
    file->unlink();
    return true;
  }
}

}  // namespace shmsync
