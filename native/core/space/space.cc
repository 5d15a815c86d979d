#include "space.h"

#include <algorithm>
#include <bit>

namespace shmsync {

void throwEndlessList() { throw Error(fault::kDamaged, "a list in it has no end"); }

void Space::start() {
  mapping_ = &mappings_.emplace_back(mapAll());
  header_ = reinterpret_cast<Header*>(mappings_.front().base.get());
  if (header_->features.load() != 0) {
    throw Error(fault::kVersion,
                "it uses a feature of a later release of shmsync; upgrade this one");
  }
  const uint64_t end = heapEnd(header_->top.load()) * kBlockSize;
  bytes(end, 0);
  recovery_.verify(*this);
  if (header_->nonce.load() == 0) header_->nonce.cas(0, os::randomBits() | 1);
  futexes_.emplace(refsAreAddresses_ ? 0 : header_->nonce.load());
}

// Growing by about an eighth keeps the waste small. A step takes time in proportion to its size, so
// it is kept short wherever it needs no new mapping.
uint64_t Space::roundUpSize(uint64_t size) {
  constexpr uint64_t kLongestStep = os::kMapsPastEnd ? 256 << 10 : 64 << 20;
  const uint64_t step = std::clamp<uint64_t>(std::bit_floor(size) / 8, 64 << 10, kLongestStep);
  return (size + step - 1) / step * step;
}

const Space::Mapping& Space::reach(uint64_t offset, uint64_t size) {
  std::lock_guard lock(remapping_);
  if (!mappings_.back().holds(offset, size)) {
    Mapping whole = mapAll();
    if (!whole.holds(offset, size)) {
      throw Error(fault::kDamaged, "it is truncated or corrupt: it refers to bytes outside itself");
    }
    const Mapping& last = mappings_.back();
    whole.earlier = whole.base == last.base ? last.earlier : &last;
    mapping_ = &mappings_.emplace_back(std::move(whole));
  }
  return mappings_.back();
}

Word& Space::wordAt(uint64_t offset) {
  const uint64_t inBlock = offset % kBlockSize / sizeof(Word) * sizeof(Word);
  const uint64_t block = offset / kBlockSize * kBlockSize;
  std::byte* const start = offset < sizeof(Header) ? reinterpret_cast<std::byte*>(header_) + block
                                                   : bytes(block, kBlockSize);
  return *reinterpret_cast<Word*>(start + inBlock);
}

std::shared_ptr<std::byte> Space::share(uint64_t offset, uint64_t size) {
  const Mapping& mapping = reach(offset, size);
  return {mapping.base, mapping.base.get() + offset};
}

Link Space::makeRoom(uint64_t top, uint64_t size) {
  const uint64_t start = heapEnd(top) * kBlockSize;
  if (size > maxSize_ || start > maxSize_ - size) {
    throw Error(fault::kFull, "it cannot grow past " + std::to_string(maxSize_ >> 30) + " GiB");
  }
  if (!mapping_.load()->holds(start, size)) {
    grow(roundUpSize(start + size));
    reach(start, size);
  }
  return static_cast<Link>(heapEnd(top));
}

Link Space::allocate(uint64_t size) {
  for (;;) {
    const uint64_t top = header_->top.load();
    const Link link = makeRoom(top, size);
    if (header_->top.cas(top, top + blocksFor(size))) return link;
  }
}

bool Space::isAlive(MemberId id) const {
  const uint32_t member = slot(id).member.load();
  if ((member & (kMemberIdMask | Slot::kPresent)) != (id | Slot::kPresent)) return false;
  return refsAreAddresses_ || isVouchedFor(id);
}

Identity Space::identify(MemberId id) const {
  const Identity identity = slot(id).identity.load();
  return (slot(id).member.load() & kMemberIdMask) == id ? identity : 0;
}

bool Space::reserveSlot(uint32_t index) {
  if (reservedHere_[index].exchange(true)) return false;
  return reservedHere_[index] = lockSlot(index);
}

void Space::releaseSlot(uint32_t index) {
  unlockSlot(index);
  reservedHere_[index] = false;
}

}  // namespace shmsync
