// The table of the kinds of primitive. Nothing else in the core lists them.
#pragma once

#include <span>

#include "../primitives/kind.h"

namespace shmsync {

std::span<const KindTraits> allKinds();
// Null for a number that is no kind.
const KindTraits* findKind(Kind kind);
// Throws for a kind that this release does not know, since it could not clear up after one.
const KindTraits& kindInFile(Kind kind);
// The kind that must be told before a dead member's record of that role is freed, or null.
const KindTraits* findKindThatReaps(Role role);

}  // namespace shmsync
