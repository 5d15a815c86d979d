// Finds cycles of untimed blocking waits for exclusive locks.
//
// On each patrol such a waiter writes in its record who holds its lock, and when it saw that. A
// blocked thread releases nothing, so a sighting made after the holder began its own wait stays
// true for as long as that wait lasts. A cycle of such sightings, among waits that all still stand
// after it has been read, is therefore real, however stale each read may be.
//
// The exception is the very lock that a thread waits for, which it may take and give back within
// one wait. So two waits for one lock are never a link in a cycle.
#pragma once

#include <vector>

#include "wait_list.h"

namespace shmsync {

// The waits of the cycle that this thread's wait closed, starting with its own: each is for a lock
// that the next one's thread holds. Empty if there is none, or if a later wait closed it, so that
// just one member reports it.
std::vector<RecordSnapshot> findDeadlock(Member& member);

}  // namespace shmsync
