// Turns a region file of format 1 into one of the present format. Nothing else knows format 1.
//
// The contents are copied into a new file beside the old, which one rename then replaces. So a kill
// at any point leaves one whole file or the other at the path. The old file is never written, and
// arrays that an older process still has mapped cannot damage the new one.
#pragma once

#include "../space/region.h"

namespace shmsync {

// Does nothing unless the file is of format 1. Throws fault::kVersion while an older process has it
// open.
void migrateFormat1(const RegionOptions& options, const Recovery& recovery);

// For an observer, which must change nothing: a copy in the present format that nobody else sees.
// Null if the file is not of format 1.
std::shared_ptr<Region> copyOfFormat1(const RegionOptions& options, const Recovery& recovery);

}  // namespace shmsync
