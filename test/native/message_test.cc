// Channel and SharedValue. Every word of a message is the same number, so a torn one shows.
#include "../../native/core/primitives/channel.h"
#include "../../native/core/primitives/shared_value.h"
#include "support.h"

namespace shmsync::test {
namespace {

constexpr uint32_t kMessageBytes = 256;
constexpr ChannelShape kRing = {3, kMessageBytes};
constexpr uint64_t kTorn = UINT64_MAX;

struct Message {
  explicit Message(uint64_t number = 0) : words(message::stride(kMessageBytes), number) {
    words[0] = kMessageBytes << 2;
  }
  uint64_t number() const {
    return std::equal(words.begin() + 2, words.end(), words.begin() + 1) ? words[1] : kTorn;
  }

  std::vector<uint64_t> words;
  uint64_t* const buffer = words.data();
};

Status send(Member& member, Ref ref, uint64_t number, Nanos timeout = kForever) {
  return await<SendWait>(member, timeout, ref, kRing, Message(number).buffer);
}

std::optional<uint64_t> receive(Member& member, Ref ref) {
  const Message message;
  if (await<ReceiveWait>(member, kForever, ref, kRing, message.buffer) != Status::kDone) return {};
  return message.number();
}

Status store(Member& member, Ref ref, uint64_t number, uint64_t version) {
  return await<StoreWait>(member, kForever, ref, kMessageBytes, version, Message(number).buffer);
}

}  // namespace

TEST_CASE("Channel: every message arrives once, whole, and in its sender's order") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kChannel, kRing.size());
  std::vector<int> arrivals(2 * kRounds);
  std::atomic<int> bad = 0;
  const auto receiveAll = [&](Member& self) {
    uint64_t least[2] = {};
    while (const std::optional<uint64_t> number = receive(self, ref)) {
      const bool isGood = *number != kTorn && *number >= least[*number % 2];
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
  Channel(*fixture.join(), ref, kRing).close();
  receivers.finish();
  CHECK(bad == 0);
  CHECK(std::count(arrivals.begin(), arrivals.end(), 1) == 2 * kRounds);
}

TEST_CASE("Channel: a full one refuses, and a closed one wakes its senders and drains") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kChannel, kRing.size());
  const auto self = fixture.join();
  for (uint64_t i = 0; i < kRing.capacity; i++) REQUIRE(send(*self, ref, i, 0) == Status::kDone);
  CHECK(send(*self, ref, 9, kBriefly) == Status::kTimedOut);
  Crowd sender(fixture);
  sender.start([&](Member& member) { CHECK(send(member, ref, 9) == Status::kClosed); });
  untilWaiting(*self, ref, Role::kSend);
  Channel(*self, ref, kRing).close();
  for (uint64_t i = 0; i < kRing.capacity; i++) CHECK(receive(*self, ref).value() == i);
  CHECK_FALSE(receive(*self, ref).has_value());
}

TEST_CASE("Channel: a sender that leaves in the middle of its copy wedges nothing") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kChannel, kRing.size());
  const auto self = fixture.join();
  REQUIRE(fixture.space().cell<ChannelCell>(ref).sender.tryTake(*fixture.join()));
  CHECK(send(*self, ref, 7) == Status::kDone);
  CHECK(receive(*self, ref).value() == 7);
}

TEST_CASE("SharedValue: no load is torn and no update is lost") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kSharedValue, SharedValue::size(kMessageBytes));
  const auto self = fixture.join();
  REQUIRE(store(*self, ref, 0, 0) == Status::kDone);
  std::atomic<int> wrong = 0;
  const auto update = [&](Member& member) {
    const Message seen;
    for (int updates = 0; updates < kRounds;) {
      const uint64_t version =
          SharedValue(member, ref, kMessageBytes).load(seen.buffer) >> SharedValue::kVersionShift;
      wrong += seen.number() != version - 1;
      updates += store(member, ref, seen.number() + 1, version) == Status::kDone;
    }
  };
  Crowd(fixture).start(update, kThreads);
  const Message last;
  SharedValue(*self, ref, kMessageBytes).load(last.buffer);
  CHECK(wrong == 0);
  CHECK(last.number() == kThreads * kRounds);
}

TEST_CASE("SharedValue: a store waits only for two writers at once, and outlasts them") {
  Fixture fixture;
  const Ref ref = fixture.make(Kind::kSharedValue, SharedValue::size(kMessageBytes));
  ValueCell& cell = fixture.space().cell<ValueCell>(ref);
  const auto self = fixture.join();
  auto stalled = fixture.join();
  REQUIRE(cell.writers[1].tryTake(*stalled));
  CHECK(store(*self, ref, 1, SharedValue::kAnyVersion) == Status::kDone);
  CHECK(store(*self, ref, 2, 0) == Status::kConflict);
  REQUIRE(cell.writers[0].tryTake(*stalled));

  Crowd writer(fixture);
  writer.start([&](Member& member) { CHECK(store(member, ref, 3, 1) == Status::kDone); });
  untilWaiting(*self, ref, Role::kStore);
  stalled.reset();
}

}  // namespace shmsync::test
