// Checks the structure of a file that has just been opened, before anything is written to it.
#pragma once

#include "../space/space.h"

namespace shmsync {

// Throws unless every node and object has blocks of its own inside the heap. If two shared a word,
// each would undo the other's steps, perhaps for ever. Others may be using the space meanwhile.
void verify(Space& space);

}  // namespace shmsync
