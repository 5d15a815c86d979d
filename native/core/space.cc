// Compiles space/ as one unit, since most of a file's compile time goes on its headers.
#include "space/space.cc"

#include "space/directory.cc"
#include "space/extents.cc"
#include "space/member.cc"
#include "space/process_cells.cc"
#include "space/process_space.cc"
#include "space/region.cc"
#include "space/region_file.cc"
#include "space/settings.cc"
#include "space/storage.cc"
#include "space/transaction.cc"
