// Compiles map/ as one unit, since most of a file's compile time goes on its headers.
#include "map/budget.cc"
#include "map/cleaner.cc"
#include "map/held_shard.cc"
#include "map/index.cc"
#include "map/log.cc"
#include "map/reader.cc"
#include "map/shared_map.cc"
#include "map/writer.cc"
