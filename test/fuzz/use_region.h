// Doing what a program would with each object of a region.
#pragma once

#include "../../native/core/space/member.h"

namespace shmsync::test {

// Never sleeps. Throws Error if the objects cannot be listed, and passes over those that refuse.
void useEveryObject(const std::shared_ptr<Member>& member);

}  // namespace shmsync::test
