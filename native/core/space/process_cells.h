// The cells, in process memory, of the kinds that have bulk storage. They lie in the process's
// space and not in a buffer of the runtime's, so that their storage is freed when their last user
// has gone.
#pragma once

#include <span>

#include "space.h"

namespace shmsync {

// A zeroed StorageCell of `size` bytes. Dropping the last pointer, in any thread, frees its blocks.
std::shared_ptr<std::byte> makeProcessCell(Space& processSpace, Kind kind, uint64_t size);

// For a host that cannot tell when a cell's last user has gone: the cell is then never freed.
void keepProcessCell(Ref cell, uint64_t size);
// Empty unless the cell has been kept.
std::span<std::byte> findKeptCell(Ref cell);

}  // namespace shmsync
