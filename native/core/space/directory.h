// The named objects of a region.
//
// One compare-and-swap on the header's `top` both allocates an object and announces its entry,
// which the next thread to come by links in if its maker does not. So racing makers agree on one
// object, none of them waits for another, and a death wastes no more than an entry.
#pragma once

#include <string_view>
#include <vector>

#include "space.h"

namespace shmsync {

constexpr size_t kMaxNameBytes = 255;

// What an object is fixed to be when it is made, such as an array's length. The meaning depends on
// its kind.
using Parameters = uint64_t[2];

struct Shape {
  Kind kind;
  uint64_t size;
  Parameters parameters;
};

struct NamedObject {
  std::string name;
  Shape shape;
  Ref ref;
  Link entry;
  uint32_t generation;  // tells it from the deleted objects of the same name
};

// A deleted object keeps its entry, but the calls below pass it over.
bool isRemoved(Space& space, const NameEntry& entry);

// The deleted object that last had the same name, or null.
const NameEntry* findPredecessor(Space& space, Link entry);

std::optional<NamedObject> findObject(Space& space, std::string_view name);
// The object of that name, which has another shape if somebody else made it so.
NamedObject findOrMakeObject(Space& space, std::string_view name, const Shape& shape);
// Changes nothing.
std::vector<NamedObject> listObjects(Space& space);

}  // namespace shmsync
