#include "kinds.h"

#include <algorithm>

#include "../map/shared_map.h"
#include "../primitives/channel.h"
#include "../primitives/cond.h"
#include "../primitives/keyed_mutex.h"
#include "../primitives/rw_mutex.h"
#include "../primitives/semaphore.h"
#include "../primitives/shared_value.h"
#include "../primitives/wait_group.h"

namespace shmsync {
namespace {

// An array is plain bytes. Its size comes from its element type, which only lib/ knows.
constexpr KindTraits kArrayTraits = {.kind = Kind::kArray, .cellSize = fixedSize<0>};

// In the order of their numbers.
// clang-format off
constexpr KindTraits kKinds[] = {
    kArrayTraits,
    kMutexTraits,
    kRWMutexTraits,
    kWaitGroupTraits,
    kOnceTraits,
    kCondTraits,
    kSemaphoreTraits,
    kSharedValueTraits,
    kChannelTraits,
    kKeyedMutexTraits,
    map::kSharedMapTraits,
};
// clang-format on

constexpr size_t indexOf(Kind kind) { return static_cast<size_t>(kind) - 1; }
static_assert(std::all_of(std::begin(kKinds), std::end(kKinds), [](const KindTraits& traits) {
  return &traits == &kKinds[indexOf(traits.kind)];
}));

}  // namespace

std::span<const KindTraits> allKinds() { return kKinds; }

const KindTraits* findKind(Kind kind) {
  return indexOf(kind) < std::size(kKinds) ? &kKinds[indexOf(kind)] : nullptr;
}

const KindTraits& kindInFile(Kind kind) {
  if (const KindTraits* traits = findKind(kind)) return *traits;
  if (kind == Kind{}) throw Error(fault::kDamaged, "an object in it has no kind");
  throw Error(fault::kVersion, "it holds an object of kind " + std::to_string(indexOf(kind) + 1) +
                                   ", from a later release of shmsync; upgrade this one");
}

const KindTraits* findKindThatReaps(Role role) {
  for (const KindTraits& traits : kKinds) {
    if (traits.beforeReap && traits.reapedRole == role) return &traits;
  }
  return nullptr;
}

}  // namespace shmsync
