// The table of the kinds of primitive. Nothing else in the core lists them.
#pragma once

#include <span>

#include "../primitives/kind.h"

namespace shmsync {

std::span<const KindTraits> allKinds();
// Null for a number that is no kind, which only a damaged file has.
const KindTraits* findKind(Kind kind);
// The kind that must be told before a dead member's record of that role is freed, or null.
const KindTraits* findKindThatReaps(Role role);

}  // namespace shmsync
