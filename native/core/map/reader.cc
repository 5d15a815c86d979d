#include "reader.h"

namespace shmsync::map {
namespace {

// Only the holder of the latch may write to an entry, since any other's may have been freed. A read
// that finds the latch taken goes uncounted.
void countRead(const MapUse& map, uint32_t shard, const Key& key, Hash hash) {
  if (map.cell.shards[shard].version.load() % 2 != 0 || !ShardLatch::tryTake(map, shard)) return;
  HeldShard held(map, shard);
  if (const Entry entry = held.index().find(key, hash).entry) held.noteRead(entry);
  held.finish();
}

// Whether a large entry has been in the map since it was found, and so was whole when it was
// copied. Other frees in its shard could otherwise keep a long copy from ever ending.
bool hasStayed(const MapUse& map, const Shard& shard, const Key& key, Hash hash, uint64_t version) {
  for (;;) {
    const Lookup lookup(map.member.space(), map.cell, shard);
    const Entry entry = lookup.find(key, hash).entry;
    const bool isSame = entry && entry.version() == version;
    if (lookup.isCurrent()) return isSame;
  }
}

// Adds the keys of about `slots` slots from the tag `first` on, and returns the tag after them.
Tag addKeys(const Lookup& lookup, Tag first, uint32_t slots, KeyBatch& batch) {
  const Table table = lookup.tableOf(first);
  if (!table) return 1 << kTagBits;
  const uint64_t share = uint64_t{table.span()} * slots / table.capacity() + 1;
  const auto end =
      static_cast<Tag>(std::min<uint64_t>(first + share, (first | (table.span() - 1)) + 1));

  // Every key lies between its home and the next empty slot.
  uint32_t index = table.home(first);
  const uint32_t homes = table.home(end - 1) - index;
  for (uint32_t i = 0; i < table.capacity(); i++, index = table.after(index)) {
    const uint64_t seen = table[index].load();
    if (seen == slot::kEmpty && i >= homes) break;
    if (!slot::isInUse(seen) || slot::tag(seen) < first || slot::tag(seen) >= end) continue;
    const Entry entry = lookup.entryOf(seen);
    if (!entry) break;
    const Key key(entry);
    batch.items.push_back({batch.bytes.size(), key.size(), key.isWide()});
    batch.bytes.insert(batch.bytes.end(), key.bytes(), key.bytes() + key.size());
  }
  return end;
}

}  // namespace

[[gnu::flatten]] Reading read(const MapUse& map, const Key& key, Purpose purpose, uint64_t known,
                              Transfer& transfer) {
  map.cell.checkPresent();
  const uint64_t seed = map.cell.seed.load();
  if (seed == 0) return {};
  const Hash hash = key.hash(seed);
  const Shard& shard = map.cell.shards[hash.shard(seed)];
  Reading reading;
  reading.stampIndex = hash.stamp();
  if (purpose == Purpose::kLoad) reading.stamp = map.cell.stamps[hash.stamp()].load();

  for (;;) {
    const Lookup lookup(map.member.space(), map.cell, shard);
    const Entry entry = lookup.find(key, hash).entry;
    if (!entry || entry.shape.isPlaceholder()) {
      if (lookup.isCurrent()) return {};
      continue;
    }
    reading.version = entry.version();
    reading.deadline = entry.head->deadline.load();
    if (entry.shape.tag() == Payload::kNumberTag) {
      reading.found = Found::kNumber;
      reading.number = entry.word().load();
    } else {
      const bool isKnown = purpose == Purpose::kLoad && known == reading.version;
      reading.found = isKnown || purpose == Purpose::kHas ? Found::kUncopied : Found::kValue;
    }
    if (!lookup.isCurrent()) continue;

    if (reading.found == Found::kValue) {
      const uint32_t length = entry.shape.valueBytes();
      if (length > Payload::kMaxLength) throwCorrupt();
      copyOut(transfer.incoming(entry.shape.tag(), length), entry.value(), length);
      const bool isWhole =
          lookup.isCurrent() ||
          (entry.shape.is(Shape::kAlone) && hasStayed(map, shard, key, hash, reading.version));
      if (!isWhole) continue;
    }
    const bool isUse = purpose == Purpose::kGet || purpose == Purpose::kLoad;
    if (isUse && entry.shape.reads() < Shape::kMaxReads && map.cell.evicts()) {
      countRead(map, hash.shard(seed), key, hash);
    }
    return reading;
  }
}

KeyBatch readKeys(const MapUse& map, uint64_t cursor) {
  const uint32_t shards = shardCount(map.cell.seed.load());
  const uint64_t shardStart = cursor >> kTagBits << kTagBits;
  const Shard& shard = map.cell.shards[(cursor >> kTagBits) % shards];
  // A smaller batch is likelier to be read between two frees.
  for (uint32_t slots = 128;; slots /= 2) {
    const Lookup lookup(map.member.space(), map.cell, shard);
    KeyBatch batch;
    const uint64_t next =
        shardStart + addKeys(lookup, static_cast<Tag>(cursor - shardStart), slots, batch);
    batch.nextCursor = next >> kTagBits < shards ? next : 0;
    if (lookup.isCurrent()) return batch;
  }
}

}  // namespace shmsync::map
