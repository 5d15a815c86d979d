#include "support.h"

namespace shmsync::test {
namespace {

Status lockKey(Thread& thread, const KeyText& key, Nanos timeout = kForever) {
  if (KeyedMutex(thread, key).lockIfIdle(0)) return Status::kDone;
  return await<KeyWait>(thread, timeout, key, 0);
}

}  // namespace

TEST_CASE("KeyedMutex: each key has one holder at a time") {
  Home home;
  const Ref table = home.make(Kind::kKeyedMutex);
  const std::u16string texts[] = {u"", u"a", u"abcd", std::u16string(KeyText::kMaxLength, u'x')};
  int counters[4] = {};
  const auto contend = [&](Thread& self) {
    for (int round = 0; round < kRounds; round++) {
      const OwnedKey key(home.space(), table, texts[round % 4]);
      lockKey(self, key);
      increment(counters[round % 4]);
      KeyedMutex(self, key).unlock(false);
    }
  };
  Crowd(home).start(contend, kThreads);
  for (int counter : counters) CHECK(counter == kThreads * kRounds / 4);
}

TEST_CASE("KeyedMutex: keys held at once are independent, and their memory is used again") {
  Home home;
  const Ref table = home.make(Kind::kKeyedMutex);
  const auto self = home.join(), other = home.join();
  std::deque<OwnedKey> keys;
  for (char16_t unit = 0; unit < 2000; unit++) {
    keys.emplace_back(home.space(), table, std::u16string{unit});
  }
  const auto holdAll = [&] {
    size_t exclusive = 0;
    for (const OwnedKey& key : keys) exclusive += lockKey(*self, key, 0) == Status::kDone;
    for (const OwnedKey& key : keys) exclusive -= lockKey(*other, key, 0) != Status::kTimedOut;
    for (const OwnedKey& key : keys) KeyedMutex(*self, key).unlock(false);
    CHECK(exclusive == keys.size());
    return home.space().header().top.load();
  };
  const uint64_t used = holdAll();
  CHECK(holdAll() == used);
}

TEST_CASE("KeyedMutex: a holder that leaves abandons its key and no other") {
  Home home;
  // Abandoned keys outlive a test, so the table's number must be new.
  const Ref table = os::randomBits();
  const OwnedKey key(home.space(), table, u"held"), neighbour(home.space(), table, u"free");
  const auto self = home.join();
  KeyedMutex mutex(*self, key);
  Crowd holder(home);
  holder.start([&](Thread& thread) {
    lockKey(thread, key);
    untilWaiting(thread, static_cast<const KeyText&>(key).hash, Lane::kKey);
  });
  until([&] { return mutex.holder(); });

  CHECK(lockKey(*self, neighbour, 0) == Status::kDone);
  REQUIRE(lockKey(*self, key) == Status::kAbandoned);
  CHECK(numberOf(mutex.holder()->claim->deadOwner.load()) == 1);
  CHECK((KeyedMutex::textOf(home.space(), *mutex.holder()) == u"held"));
  mutex.unlock(false);
  CHECK(lockKey(*self, key) == Status::kAbandoned);
  mutex.markRecovered();
  mutex.unlock(false);
  CHECK(lockKey(*self, key) == Status::kDone);
}

}  // namespace shmsync::test
