// Channel and SharedValue. Every word of a message is the same number, so a torn one shows.
#include "../../native/core/channel.h"
#include "../../native/core/shared_value.h"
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

Status send(Thread& thread, Ref ref, uint64_t number, Nanos timeout = kForever) {
  return await<SendWait>(thread, timeout, ref, kRing, Message(number).buffer);
}

std::optional<uint64_t> receive(Thread& thread, Ref ref) {
  const Message message;
  if (await<ReceiveWait>(thread, kForever, ref, kRing, message.buffer) != Status::kDone) return {};
  return message.number();
}

Status store(Thread& thread, Ref ref, uint64_t number, uint64_t version) {
  return await<StoreWait>(thread, kForever, ref, kMessageBytes, version, Message(number).buffer);
}

}  // namespace

TEST_CASE("Channel: every message arrives once, whole, and in its sender's order") {
  Home home;
  const Ref ref = home.make(Kind::kChannel, kRing.size());
  std::vector<int> arrivals(2 * kRounds);
  std::atomic<int> bad = 0;
  const auto receiveAll = [&](Thread& self) {
    uint64_t least[2] = {};
    while (const std::optional<uint64_t> number = receive(self, ref)) {
      const bool isGood = *number != kTorn && *number >= least[*number % 2];
      bad += !isGood;
      if (isGood) arrivals[least[*number % 2] = *number]++;
    }
  };
  const auto sendAll = [&](Thread& self) {
    for (int round = 0; round < kRounds; round++) send(self, ref, round * 2 + numberOf(self) % 2);
  };
  Crowd receivers(home);
  receivers.start(receiveAll, 2);
  Crowd(home).start(sendAll, 2);
  Channel(*home.join(), ref, kRing).close();
  receivers.finish();
  CHECK(bad == 0);
  CHECK(std::count(arrivals.begin(), arrivals.end(), 1) == 2 * kRounds);
}

TEST_CASE("Channel: a full one refuses, and a closed one wakes its senders and drains") {
  Home home;
  const Ref ref = home.make(Kind::kChannel, kRing.size());
  const auto self = home.join();
  for (uint64_t i = 0; i < kRing.capacity; i++) REQUIRE(send(*self, ref, i, 0) == Status::kDone);
  CHECK(send(*self, ref, 9, kBriefly) == Status::kTimedOut);
  Crowd sender(home);
  sender.start([&](Thread& thread) { CHECK(send(thread, ref, 9) == Status::kClosed); });
  untilWaiting(*self, ref, Lane::kSend);
  Channel(*self, ref, kRing).close();
  for (uint64_t i = 0; i < kRing.capacity; i++) CHECK(receive(*self, ref).value() == i);
  CHECK_FALSE(receive(*self, ref).has_value());
}

TEST_CASE("Channel: a sender that leaves in the middle of its copy wedges nothing") {
  Home home;
  const Ref ref = home.make(Kind::kChannel, kRing.size());
  const auto self = home.join();
  REQUIRE(home.space().cell<ChannelCell>(ref).sender.tryTake(*home.join()));
  CHECK(send(*self, ref, 7) == Status::kDone);
  CHECK(receive(*self, ref).value() == 7);
}

TEST_CASE("SharedValue: no load is torn and no update is lost") {
  Home home;
  const Ref ref = home.make(Kind::kSharedValue, SharedValue::size(kMessageBytes));
  const auto self = home.join();
  REQUIRE(store(*self, ref, 0, 0) == Status::kDone);
  std::atomic<int> wrong = 0;
  const auto update = [&](Thread& thread) {
    const Message seen;
    for (int updates = 0; updates < kRounds;) {
      const uint64_t version =
          SharedValue(thread, ref, kMessageBytes).load(seen.buffer) >> SharedValue::kVersionShift;
      wrong += seen.number() != version - 1;
      updates += store(thread, ref, seen.number() + 1, version) == Status::kDone;
    }
  };
  Crowd(home).start(update, kThreads);
  const Message last;
  SharedValue(*self, ref, kMessageBytes).load(last.buffer);
  CHECK(wrong == 0);
  CHECK(last.number() == kThreads * kRounds);
}

TEST_CASE("SharedValue: a store waits only for two writers at once, and outlasts them") {
  Home home;
  const Ref ref = home.make(Kind::kSharedValue, SharedValue::size(kMessageBytes));
  ValueCell& cell = home.space().cell<ValueCell>(ref);
  const auto self = home.join();
  auto stalled = home.join();
  REQUIRE(cell.writers[1].tryTake(*stalled));
  CHECK(store(*self, ref, 1, SharedValue::kAnyVersion) == Status::kDone);
  CHECK(store(*self, ref, 2, 0) == Status::kConflict);
  REQUIRE(cell.writers[0].tryTake(*stalled));

  Crowd writer(home);
  writer.start([&](Thread& thread) { CHECK(store(thread, ref, 3, 1) == Status::kDone); });
  untilWaiting(*self, ref, Lane::kStore);
  stalled.reset();
}

}  // namespace shmsync::test
