// Channel and SharedValue.
#include "../../native/core/primitives/shared_value.h"
#include "payloads.h"
#include "support.h"

namespace shmsync::test {
namespace {

constexpr uint64_t kCapacity = 3;

Ref makeChannel(Fixture& fixture) {
  return fixture.makeStored(Kind::kChannel, sizeof(ChannelCell), kCapacity);
}

// Of mixed sizes, so that segments come and go. A few are too large to share one.
Message numbered(uint64_t number) {
  return Message(number, number % 499 == 1 ? 8200 : 1 + number % 97);
}

Status send(Member& member, Ref ref, uint64_t number, Nanos timeout = kForever) {
  Message message = numbered(number);
  return await<SendWait>(member, timeout, ref, message);
}

std::optional<uint64_t> receive(Member& member, Ref ref, bool holds = false) {
  Message message;
  if (await<ReceiveWait>(member, kForever, ref, message.receiver(holds)) != Status::kDone)
    return {};
  if (holds) Channel(member, ref).finish(message.receipt.delivery);
  return message.number();
}

Status store(Member& member, Ref ref, uint64_t number, uint64_t stores) {
  Message message = numbered(number);
  return await<StoreWait>(member, kForever, ref, stores, message);
}

}  // namespace

TEST_CASE("Channel: every message arrives once, whole, and in its sender's order") {
  Fixture fixture;
  const Ref ref = makeChannel(fixture);
  std::vector<int> arrivals(2 * kRounds);
  std::atomic<int> bad = 0;
  const auto receiveAll = [&](Member& self) {
    uint64_t least[2] = {};
    while (const std::optional<uint64_t> number = receive(self, ref, numberOf(self) == 1)) {
      const bool isGood = *number != Message::kTorn && *number >= least[*number % 2];
      bad += !isGood;
      if (isGood) arrivals[least[*number % 2] = *number]++;
    }
  };
  const auto sendAll = [&](Member& self) {
    for (int round = 0; round < kRounds; round++) send(self, ref, round * 2 + numberOf(self) % 2);
  };
  Crowd receivers(fixture);
  receivers.start(receiveAll, 2);
  Crowd(fixture).start(sendAll, 2);
  Channel(*fixture.join(), ref).close();
  receivers.finish();
  CHECK(bad == 0);
  CHECK(std::count(arrivals.begin(), arrivals.end(), 1) == 2 * kRounds);
  CHECK(fixture.space().cell<ChannelCell>(ref).storedBytes() < 70'000);
}

TEST_CASE("Channel: of two, each message is finished once, though its holders keep leaving") {
  Fixture fixture;
  const Ref refs[] = {makeChannel(fixture), makeChannel(fixture)};
  constexpr int kMessages = 300;
  std::vector<uint32_t> finishedOn(kMessages);
  const auto attemptsFor = [](uint64_t number) { return number % 20 == 1 ? 3u : 1u; };
  const auto work = [&](Member&) {
    for (auto self = fixture.join();;) {
      Message message;
      const auto others = std::span(refs).subspan(1);
      if (await<ReceiveWait>(*self, kForever, refs[0], message.receiver(true), others) !=
          Status::kDone)
        return;
      const auto [source, delivery, attempt] = message.receipt;
      if (attempt < attemptsFor(message.number())) {
        self = fixture.join();
      } else {
        finishedOn.at(message.number()) += attempt;
        Channel(*self, refs[source]).finish(delivery);
      }
    }
  };
  Crowd workers(fixture);
  workers.start(work, 3);
  const auto self = fixture.join();
  for (int number = 0; number < kMessages; number++) send(*self, refs[number % 3 % 2], number);
  for (const Ref ref : refs) Channel(*self, ref).close();
  workers.finish();
  for (int number = 0; number < kMessages; number++)
    CHECK(finishedOn[number] == attemptsFor(number));
  for (const Ref ref : refs) CHECK(fixture.space().cell<ChannelCell>(ref).storedBytes() < 70'000);
}

TEST_CASE("Channel: a full one refuses, and a closed one wakes its senders and drains") {
  Fixture fixture;
  const Ref ref = makeChannel(fixture);
  const auto self = fixture.join();
  for (uint64_t i = 0; i < kCapacity; i++) REQUIRE(send(*self, ref, i, 0) == Status::kDone);
  CHECK(send(*self, ref, 9, kBriefly) == Status::kTimedOut);
  Crowd sender(fixture);
  sender.start([&](Member& member) { CHECK(send(member, ref, 9) == Status::kClosed); });
  untilWaiting(*self, ref, Role::kSend);
  Channel(*self, ref).close();
  for (uint64_t i = 0; i < kCapacity; i++) CHECK(receive(*self, ref).value() == i);
  CHECK_FALSE(receive(*self, ref).has_value());
}

TEST_CASE("Channel: a sender that leaves in the middle of its copy wedges nothing") {
  Fixture fixture;
  const Ref ref = makeChannel(fixture);
  const auto self = fixture.join();
  REQUIRE(fixture.space().cell<ChannelCell>(ref).sender.tryTake(*fixture.join()));
  CHECK(send(*self, ref, 7) == Status::kDone);
  CHECK(receive(*self, ref).value() == 7);
}

TEST_CASE("SharedValue: no load is torn and no update is lost") {
  Fixture fixture;
  const Ref ref = fixture.makeStored(Kind::kSharedValue, sizeof(ValueCell));
  const auto self = fixture.join();
  REQUIRE(store(*self, ref, 0, 0) == Status::kDone);
  std::atomic<int> wrong = 0;
  const auto update = [&](Member& member) {
    Message seen;
    for (int updates = 0; updates < kRounds;) {
      const uint64_t version = SharedValue(member, ref).load(seen) >> SharedValue::kStoresShift;
      wrong += seen.number() != version - 1;
      updates += store(member, ref, seen.number() + 1, version) == Status::kDone;
    }
  };
  Crowd(fixture).start(update, kThreads);
  Message last;
  SharedValue(*self, ref).load(last);
  CHECK(wrong == 0);
  CHECK(last.number() == kThreads * kRounds);
}

TEST_CASE("SharedValue: a store waits only for two writers at once, and outlasts them") {
  Fixture fixture;
  const Ref ref = fixture.makeStored(Kind::kSharedValue, sizeof(ValueCell));
  ValueCell& cell = fixture.space().cell<ValueCell>(ref);
  const auto self = fixture.join();
  auto stalled = fixture.join();
  REQUIRE(cell.buffers[1].writer.tryTake(*stalled));
  CHECK(store(*self, ref, 1, SharedValue::kAnyStores) == Status::kDone);
  CHECK(store(*self, ref, 2, 0) == Status::kConflict);
  REQUIRE(cell.buffers[0].writer.tryTake(*stalled));

  Crowd writer(fixture);
  writer.start([&](Member& member) { CHECK(store(member, ref, 3, 1) == Status::kDone); });
  untilWaiting(*self, ref, Role::kStore);
  stalled.reset();
}

}  // namespace shmsync::test
