// Compiles recovery/ as one unit, since most of a file's compile time goes on its headers.
#include "recovery/recovery.cc"

#include "recovery/kinds.cc"
#include "recovery/migration.cc"
#include "recovery/objects.cc"
#include "recovery/verify.cc"
