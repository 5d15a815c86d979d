// Clearing up after a dead thread. Every step may be repeated, by anyone, so it does not matter if
// the thread that does it dies too.
#pragma once

#include "../wait/wait_list.h"

namespace shmsync {

// Frees a dead thread's record, after telling its primitive if the death means something there.
void reap(Member& by, const RecordSnapshot& entry);

// Removes every id of a vacant slot from everything in the space, so that it can be used again. Not
// just its last occupant's: after a power cut, the pages of a file may be of different ages.
void sweep(Member& by, uint32_t slot);

}  // namespace shmsync
