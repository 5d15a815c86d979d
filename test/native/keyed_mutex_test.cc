#include "support.h"

namespace shmsync::test {
namespace {

Status lockKey(Member& member, const KeyText& key, Nanos timeout = kForever) {
  if (KeyedMutex(member, key).tryFastLock(0)) return Status::kDone;
  return await<KeyWait>(member, timeout, key, 0);
}

}  // namespace

TEST_CASE("KeyedMutex: each key has one holder at a time") {
  Fixture fixture;
  const Ref table = fixture.make(Kind::kKeyedMutex);
  const std::u16string texts[] = {u"", u"a", u"abcd", std::u16string(KeyText::kMaxLength, u'x')};
  int counters[4] = {};
  const auto contend = [&](Member& self) {
    for (int round = 0; round < kRounds; round++) {
      const OwnedKey key(fixture.space(), table, texts[round % 4]);
      lockKey(self, key);
      increment(counters[round % 4]);
      KeyedMutex(self, key).unlock(false);
    }
  };
  Crowd(fixture).start(contend, kThreads);
  for (int counter : counters) CHECK(counter == kThreads * kRounds / 4);
}

TEST_CASE("KeyedMutex: keys held at once are independent, and their memory is used again") {
  Fixture fixture;
  const Ref table = fixture.make(Kind::kKeyedMutex);
  const auto self = fixture.join(), other = fixture.join();
  std::deque<OwnedKey> keys;
  for (char16_t unit = 0; unit < 2000; unit++) {
    keys.emplace_back(fixture.space(), table, std::u16string{unit});
  }
  const auto holdAll = [&] {
    size_t exclusive = 0;
    for (const OwnedKey& key : keys) exclusive += lockKey(*self, key, 0) == Status::kDone;
    for (const OwnedKey& key : keys) exclusive -= lockKey(*other, key, 0) != Status::kTimedOut;
    for (const OwnedKey& key : keys) KeyedMutex(*self, key).unlock(false);
    CHECK(exclusive == keys.size());
    return fixture.space().header().top.load();
  };
  const uint64_t used = holdAll();
  CHECK(holdAll() == used);
}

TEST_CASE("KeyedMutex: a holder that leaves abandons its key and no other") {
  Fixture fixture;
  // Abandoned keys outlive a test in process memory, so the table's number must be new there.
  const Ref table = fixture.space().isRegion() ? fixture.make(Kind::kKeyedMutex) : os::randomBits();
  const OwnedKey key(fixture.space(), table, u"held"), neighbour(fixture.space(), table, u"free");
  const auto self = fixture.join();
  KeyedMutex mutex(*self, key);
  Crowd holder(fixture);
  holder.start([&](Member& member) {
    lockKey(member, key);
    untilWaiting(member, static_cast<const KeyText&>(key).hash, Role::kKey);
  });
  until([&] { return mutex.holder(); });

  CHECK(lockKey(*self, neighbour, 0) == Status::kDone);
  REQUIRE(lockKey(*self, key) == Status::kAbandoned);
  CHECK(numberOf(mutex.holder()->claim->deadOwner.load()) == 1);
  CHECK((KeyedMutex::textOf(fixture.space(), *mutex.holder()) == u"held"));
  mutex.unlock(false);
  CHECK(lockKey(*self, key) == Status::kAbandoned);
  mutex.markRecovered();
  mutex.unlock(false);
  CHECK(lockKey(*self, key) == Status::kDone);
}

}  // namespace shmsync::test
