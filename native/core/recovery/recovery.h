// The ways to get a space. Each is given the steps that verify it and clear up after its dead.
#pragma once

#include "../space/region.h"

namespace shmsync {

std::shared_ptr<Region> openRegion(const RegionOptions& options);
// The one space of the primitives that live in this process's own memory.
std::shared_ptr<Space> processSpace();

}  // namespace shmsync
