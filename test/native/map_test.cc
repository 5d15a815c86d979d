// SharedMap's core, with threads that write, clean and evict under each other's readers.
#include <random>

#include "map_driver.h"
#include "support.h"

namespace shmsync::test {
namespace {

using map::Operation;

Ref makeMap(Fixture& fixture, uint64_t maxBytes, bool evicts) {
  const Ref ref = fixture.makeStored(Kind::kSharedMap, sizeof(map::MapCell), maxBytes);
  askForSettings(*fixture.join(), fixture.space().cell<SettingsCell>(ref),
                 {{maxBytes, evicts}, {}, true});
  return ref;
}

// Each value is one letter, repeated a number of times that depends on the letter.
std::string textFor(char letter) {
  return std::string(1 + (letter - 'a') * (letter - 'a'), letter);
}

TEST_CASE("SharedMap: values stay whole through growth, cleaning, expiry and eviction") {
  Fixture fixture;
  const Ref ref = makeMap(fixture, 128 << 10, true);
  std::atomic<int> torn = 0;
  const auto work = [&](Member& member) {
    MapUser user(member, ref);
    std::minstd_rand random(numberOf(member));
    for (int i = 0; i < 2 * kRounds; i++, user.now++) {
      const std::u16string key = MapUser::keyOf(random() % (i % 2 ? 10 : 3000));
      user.set(key, textFor('a' + random() % 26), i % 3 ? map::kNever : 50);
      const std::optional<std::string> value = user.get(MapUser::keyOf(random() % 10));
      torn += value && *value != textFor(value->front());
      if (i % 8 == 0) user.write(Operation::kDelete, key);
      if (i % 500 == 0) user.countKeys();
    }
  };
  Crowd(fixture).start(work, kThreads);
  CHECK(torn == 0);
  const auto member = fixture.join();
  CHECK(MapUser(*member, ref).countKeys() == map::SharedMap::size(*member, ref));
  CHECK(map::SharedMap::totals(fixture.space(), ref).evictions > 0);
}

TEST_CASE("SharedMap: no increment is lost") {
  Fixture fixture;
  const Ref ref = makeMap(fixture, 1 << 20, false);
  const auto count = [&](Member& member) {
    for (int i = 0; i < kRounds; i++) MapUser(member, ref).write(Operation::kIncrement, u"sum");
  };
  Crowd(fixture).start(count, kThreads);
  const auto member = fixture.join();
  CHECK(MapUser(*member, ref).write(Operation::kIncrement, u"sum").value == kThreads * kRounds + 1);
}

TEST_CASE("SharedMap: a reader whose entry is freed and overwritten before its copy starts again") {
  Fixture fixture;
  const Ref ref = makeMap(fixture, 64 << 10, false);
  const auto [one, other] = std::pair{fixture.join(), fixture.join()};
  MapUser reader(*one, ref), writer(*other, ref);
  for (const size_t length : {50, 5000}) {
    writer.set(u"key", std::string(length, 'a'));
    reader.beforeCopy = [&] {
      for (int i = 0; i < 500; i++) {
        writer.set(u"key", std::string(length, 'b'));
        writer.set(u"other", std::string(length + 8, 'c'));
      }
    };
    CHECK(reader.get(u"key") == std::string(length, 'b'));
  }
}

TEST_CASE("SharedMap: clearing a shard that a small map lacks moves no stamp") {
  Fixture fixture;
  const auto member = fixture.join();
  const map::MapUse use(*member, makeMap(fixture, 64 << 10, false));
  const map::Key key(u"");
  const map::Write clear{Operation::kClear, 1, 1, map::Write::kAnyVersion, 0, {}};
  for (uint32_t shard = 0; shard < map::kMaxShards; shard++)
    map::Writer(use, key, clear).run({shard, map::Step::kWrite}, false);
  CHECK(use.cell.stamps[map::kStamps - 1].load() == 2);
}

// The first test vector of SipHash-1-3: the key is the bytes 0 to 15, and the input is empty.
TEST_CASE("SharedMap: the hash is SipHash-1-3") {
  SipHash hash(0x0706050403020100, 0x0f0e0d0c0b0a0908);
  hash.add(0);
  CHECK(hash.finish() == 0xabac0158050fc4dc);
}

}  // namespace
}  // namespace shmsync::test
