// Included in every file of the scratch build.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

inline bool isMutant(const char* name) {
  static const char* const chosen = getenv("SHMSYNC_MUTANT");
  return chosen && strcmp(chosen, name) == 0;
}

// The same for a given time in every thread, so that they agree on the wrong order.
inline uint64_t scrambled(uint64_t time) {
  for (int i = 0; i < 3; i++) time = (time ^ time >> 31) * 0x9e3779b97f4a7c15;
  return time;
}
