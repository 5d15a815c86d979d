// Clearing up after a dead thread. Every step may be repeated, by anyone, so it does not matter if
// the thread that does it dies too.
#pragma once

#include "line.h"

namespace shmsync {

// Frees a dead thread's record, after telling its primitive if the death means something there.
void bury(Thread& by, const Entry& entry);

// Removes a dead thread's id from everything in the space, so that its slot can be used again.
void sweep(Thread& by, ThreadId dead);

}  // namespace shmsync
