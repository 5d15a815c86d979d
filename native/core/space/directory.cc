#include "directory.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "../../base/hash.h"

namespace shmsync {
namespace {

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
          ref,
          link,
          entry.generation};
}

// The latest entry of that name, which may be a deleted object's. Zero if there is none.
Link findEntry(Space& space, std::string_view name, Shared<Link>& list) {
  Link found = 0;
  Chain<NameEntry>(space, list).find([&](NameEntry&, Link link) {
    if (nameAt(space, link) == name) found = link;
    return found != 0;
  });
  return found;
}

// Links in the announced entry, if there is one, and returns a `top` without any.
uint64_t settledTop(Space& space) {
  for (;;) {
    const uint64_t top = space.header().top.load();
    const Link link = announcedIn(top);
    if (link == 0) return top;
    bucketOf(space, nameAt(space, link)).cas(space.block<NameEntry>(link).next.load(), link);
    space.header().top.cas(top, top & (Header::kGrowing | UINT32_MAX));
  }
}

Link writeEntry(Space& space, std::string_view name, const Shape& shape) {
  const uint64_t size = sizeof(NameEntry) + name.size();
  const Link link = space.allocate(size);
  NameEntry& entry = space.block<NameEntry>(link, size);
  entry.kind = shape.kind;
  entry.nameLength = static_cast<uint16_t>(name.size());
  entry.cellSize = shape.size;
  for (size_t i = 0; i < 2; i++) entry.parameters[i] = static_cast<uint32_t>(shape.parameters[i]);
  std::memcpy(reinterpret_cast<char*>(&entry + 1), name.data(), name.size());
  afterWrite();
  return link;
}

}  // namespace

bool isRemoved(Space& space, const NameEntry& entry) {
  return entry.kind == Kind::kArray ? entry.askers.load() == NameEntry::kRemoved
                                    : space.block<CellHead>(entry.cell).isRemoved();
}

const NameEntry* findPredecessor(Space& space, Link link) {
  NameEntry& entry = space.block<NameEntry>(link);
  const Link old = entry.generation != 0 ? findEntry(space, nameAt(space, link), entry.next) : 0;
  return old != 0 && isRemoved(space, space.block<NameEntry>(old)) ? &space.block<NameEntry>(old)
                                                                   : nullptr;
}

std::optional<NamedObject> findObject(Space& space, std::string_view name) {
  const Link link = findEntry(space, name, bucketOf(space, name));
  if (link == 0 || isRemoved(space, space.block<NameEntry>(link))) return std::nullopt;
  return objectAt(space, link);
}

NamedObject findOrMakeObject(Space& space, std::string_view name, const Shape& shape) {
  // Even an empty object takes room: it is by a change in `top` that a racer learns of it.
  const uint64_t size = std::max<uint64_t>(shape.size, 1);
  for (Link link = 0;;) {
    const uint64_t top = settledTop(space);
    const Link latest = findEntry(space, name, bucketOf(space, name));
    if (latest != 0 && !isRemoved(space, space.block<NameEntry>(latest))) {
      return objectAt(space, latest);
    }
    if (link == 0) {
      // Room for both parts first, so that a refusal leaves nothing behind.
      space.makeRoom(top, blocksFor(sizeof(NameEntry) + name.size()) * kBlockSize + size);
      link = writeEntry(space, name, shape);
      continue;
    }
    NameEntry& entry = space.block<NameEntry>(link);
    entry.cell = space.makeRoom(top, size);
    entry.generation = latest != 0 ? space.block<NameEntry>(latest).generation + 1 : 0;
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
  forEachNode<NameEntry>(space, space.header().names, [&](NameEntry& entry, Link link) {
    if (!seen.insert(link).second) throw Error(fault::kDamaged, "its lists of names run together");
    if (!isRemoved(space, entry)) objects.push_back(objectAt(space, link));
  });
  return objects;
}

}  // namespace shmsync
