#include "directory.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "../../base/hash.h"

namespace shmsync {
namespace {

Link announcedIn(uint64_t top) { return static_cast<Link>(top >> 32); }

Shared<Link>& bucketOf(Space& space, std::string_view name) {
  return space.header().names[hashText(name) % kNameBuckets];
}

std::string_view nameAt(Space& space, Link link) {
  const size_t length = space.block<NameEntry>(link).nameLength;
  if (length > kMaxNameBytes) throw Error(fault::kDamaged, "an object's name is corrupt");
  const NameEntry& entry = space.block<NameEntry>(link, sizeof(NameEntry) + length);
  return {reinterpret_cast<const char*>(&entry + 1), length};
}

NamedObject objectAt(Space& space, Link link) {
  const NameEntry& entry = space.block<NameEntry>(link);
  const Ref ref = entry.cell * kBlockSize;
  space.bytes(ref, entry.cellSize);
  return {std::string(nameAt(space, link)),
          {entry.kind, entry.cellSize, {entry.parameters[0], entry.parameters[1]}},
          ref};
}

// Links in the announced entry, if there is one, and returns a `top` without any.
uint64_t settledTop(Space& space) {
  for (;;) {
    const uint64_t top = space.header().top.load();
    const Link link = announcedIn(top);
    if (link == 0) return top;
    bucketOf(space, nameAt(space, link)).cas(space.block<NameEntry>(link).next.load(), link);
    space.header().top.cas(top, top & UINT32_MAX);
  }
}

Link writeEntry(Space& space, std::string_view name, const Shape& shape) {
  const uint64_t size = sizeof(NameEntry) + name.size();
  const Link link = space.allocate(size);
  NameEntry& entry = space.block<NameEntry>(link, size);
  entry.kind = shape.kind;
  entry.nameLength = static_cast<uint16_t>(name.size());
  entry.cellSize = shape.size;
  std::memcpy(entry.parameters, shape.parameters, sizeof entry.parameters);
  std::memcpy(reinterpret_cast<char*>(&entry + 1), name.data(), name.size());
  afterWrite();
  return link;
}

}  // namespace

std::optional<NamedObject> findObject(Space& space, std::string_view name) {
  std::optional<NamedObject> found;
  Chain<NameEntry>(space, bucketOf(space, name)).find([&](NameEntry&, Link link) {
    if (nameAt(space, link) == name) found = objectAt(space, link);
    return found.has_value();
  });
  return found;
}

NamedObject findOrMakeObject(Space& space, std::string_view name, const Shape& shape) {
  // Even an empty object takes room: it is by a change in `top` that a racer learns of it.
  const uint64_t size = std::max<uint64_t>(shape.size, 1);
  for (Link link = 0;;) {
    const uint64_t top = settledTop(space);
    if (std::optional<NamedObject> found = findObject(space, name)) return *found;
    if (link == 0) {
      // Room for both parts first, so that a refusal leaves nothing behind.
      space.makeRoom(top, blocksFor(sizeof(NameEntry) + name.size()) * kBlockSize + size);
      link = writeEntry(space, name, shape);
      continue;
    }
    NameEntry& entry = space.block<NameEntry>(link);
    entry.cell = space.makeRoom(top, size);
    entry.next.stage(bucketOf(space, name).load());
    if (space.header().top.cas(top, (top + blocksFor(size)) | uint64_t{link} << 32)) {
      settledTop(space);
      return objectAt(space, link);
    }
  }
}

std::vector<NamedObject> listObjects(Space& space) {
  std::vector<NamedObject> objects;
  std::unordered_set<Link> seen;
  forEachNode<NameEntry>(space, space.header().names, [&](NameEntry&, Link link) {
    if (!seen.insert(link).second) throw Error(fault::kDamaged, "its lists of names run together");
    objects.push_back(objectAt(space, link));
  });
  return objects;
}

}  // namespace shmsync
