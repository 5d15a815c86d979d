#include "region.h"

#include <bit>
#include <cstdlib>
#include <map>
#include <set>

namespace shmsync {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<const std::byte*, uint64_t, std::greater<>> mappings;
  std::set<os::File*> temporaries;
};

// Never destroyed: mappings may be released while the process exits.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

}  // namespace

Region::Region(const RegionOptions& options, const Recovery& recovery)
    : Space(recovery, false, kMaxSize),
      file_(joinRegionFile(options, roundUpSize(sizeof(Header)))),
      temporary_(options.temporary) {
  start();
  if (!temporary_) return;
  [[maybe_unused]] static const int registered = std::atexit(removeTemporariesAtExit);
  std::lock_guard lock(registry().mutex);
  registry().temporaries.insert(file_.get());
}

Region::~Region() {
  std::lock_guard lock(registry().mutex);
  registry().temporaries.erase(file_.get());
  leaveRegionFile(*file_, temporary_);
}

// exit() runs no destructor of the main thread's regions.
void Region::removeTemporariesAtExit() {
  std::lock_guard lock(registry().mutex);
  for (os::File* file : registry().temporaries) leaveRegionFile(*file, true);
}

void Region::grow(uint64_t size) {
  file_->allocate(size);
  afterWrite();
}

// Each page of a new mapping costs a fault, so a mapping has room for the file to grow into.
Space::Mapping Region::mapAll() {
  const uint64_t size = std::min(file_->size(), kMaxSize);
  if (size <= mappedSize_) return {mapped_, size};
  const uint64_t span = os::kMapsPastEnd ? std::min(std::bit_ceil(size) * 4, kMaxSize) : size;
  const std::shared_ptr<std::byte> base = file_->map(span);
  const auto unlist = [base](std::byte* address) {
    std::lock_guard unlisting(registry().mutex);
    registry().mappings.erase(address);
  };
  mapped_ = {base.get(), unlist};
  mappedSize_ = span;
  std::lock_guard lock(registry().mutex);
  registry().mappings[base.get()] = span;
  return {mapped_, size};
}

bool Region::isMapped(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  std::lock_guard lock(registry().mutex);
  const auto below = registry().mappings.lower_bound(byte);
  return below != registry().mappings.end() && byte < below->first + below->second;
}

bool Region::lockSlot(uint32_t index) {
  return file_->tryLock(token::reservation(index), os::LockMode::kExclusive);
}

void Region::unlockSlot(uint32_t index) {
  if (const MemberId id = ownIds_[index].exchange(0)) file_->unlock(token::life(id));
  file_->unlock(token::reservation(index));
}

// Ids may come round again, because a slot's last occupant is swept out of every lock first.
MemberId Region::nextMemberId(MemberId previous, Identity) {
  const MemberId id = (previous + kSlots) & kMemberIdMask;
  if (!file_->tryLock(token::life(id), os::LockMode::kExclusive)) return 0;
  return ownIds_[slotIndex(id)] = id;
}

bool Region::isVouchedFor(MemberId id) const {
  if (slotIndex(id) == 0) return false;
  return ownIds_[slotIndex(id)] == id || file_->isLockedByOthers(token::life(id));
}

}  // namespace shmsync
