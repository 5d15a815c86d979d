// The space of primitives in process memory. Their cells lie in the user's buffers, where no sweep
// can find them, so an id is never used twice and the identity behind each is kept.
#include <vector>

#include "space.h"

namespace shmsync {
namespace {

class ProcessSpace final : public Space {
 public:
  ProcessSpace(const Recovery& recovery, std::byte* base, uint64_t maxSize)
      : Space(recovery, true, maxSize), base_(base) {
    grow(roundUpSize(sizeof(Header)));
    start();
  }

  MemberId nextMemberId(MemberId previous, Identity identity) override {
    const MemberId id = previous + kSlots;
    if (id > kMemberIdMask) return 0;
    std::lock_guard lock(mutex_);
    identities_[slotIndex(id)].push_back(identity);
    return id;
  }

  Identity identify(MemberId id) const override {
    std::lock_guard lock(mutex_);
    const std::vector<Identity>& history = identities_[slotIndex(id)];
    const size_t index = id / kSlots - 1;
    return index < history.size() ? history[index] : 0;
  }

 private:
  void grow(uint64_t size) override {
    std::lock_guard lock(mutex_);
    if (size <= size_) return;
    os::commitMemory(base_, size);
    size_ = size;
  }

  Mapping mapAll() override {
    std::lock_guard lock(mutex_);
    return {{base_, [](std::byte*) {}}, size_};
  }

  mutable std::mutex mutex_;
  std::byte* const base_;
  uint64_t size_ = 0;
  std::array<std::vector<Identity>, kSlots> identities_;
};

}  // namespace

std::shared_ptr<Space> makeProcessSpace(const Recovery& recovery) {
  // A limit on the process's address space may refuse the larger sizes.
  constexpr uint64_t kLeast = 1ull << 30;
  for (uint64_t size = 64 * kLeast;; size /= 8) {
    try {
      return std::make_shared<ProcessSpace>(recovery, os::reserveMemory(size), size);
    } catch (const Error&) {
      if (size == kLeast) throw;
    }
  }
}

}  // namespace shmsync
