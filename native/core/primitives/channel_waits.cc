#include "channel_waits.h"

#include <algorithm>

namespace shmsync {
namespace {

constexpr int kLatchSpins = 100;
// A sender of messages this long has the latch nearly all the time, and could starve the others.
constexpr uint32_t kLongCopy = 8 << 10;
// How long a try outwaits another sender's copy, so that it does not fail while there is room.
constexpr Nanos kLatchPatience = 10 * kMillisecond;

}  // namespace

bool SendWait::takeLatch() {
  Latch& latch = channel_.cell_.sender;
  for (int spins = 0; spins < kLatchSpins; spins++, os::pause()) {
    if (latch.tryTake(member())) return true;
  }
  for (const Nanos end = os::now() + kLatchPatience; isTry() && os::now() < end; os::yieldCpu()) {
    latch.repair(member().space());
    if (latch.tryTake(member())) return true;
  }
  return false;
}

Status SendWait::attempt() {
  const auto hasRoom = [&] { return channel_.hasRoomPast(countStarvingAhead()); };
  const Payload message = transfer_.outgoing();
  if (channel_.isClosed()) return Status::kClosed;
  if (message.length >= kLongCopy && !isTry() && !wasWoken() && countStarvingAhead() > 0) {
    if (isPublished()) dispatch();
    return Status::kPending;
  }
  if (!(hasRoom() || spinsUntil(hasRoom)) || !takeLatch()) return Status::kPending;
  Status status = Status::kPending;
  {
    const Latch::Release release(channel_.cell_.sender);
    if (channel_.hasRoomPast(0))
      status = channel_.append(message) ? Status::kDone : Status::kClosed;
  }
  dispatch();
  return status;
}

bool TakeWait::take() {
  if (channel_.takeOrphan(holds_, transfer_, receipt_)) return true;
  for (;;) {
    reserved_ = countStarvingAhead();
    const uint64_t head = channel_.cell_.head.load();
    const bool isUnsettled = head != positionIn(head);
    if (!isUnsettled && !channel_.hasMessagesPast(reserved_, head)) return false;
    if (channel_.takeAt(head, holds_, transfer_, receipt_)) return true;
  }
}

Status TakeWait::attempt() {
  if (take()) {
    dispatch();
    return Status::kDone;
  }
  // Only this thread's death could bring back a message that it holds, so waiting for that with no
  // timeout would never end. The mark is cleared first, so that no offer is skipped because of it.
  const bool wasMarked = isPublished() && record().amount.load() != 0;
  if (wasMarked) record().amount.store(0);
  if (!channel_.isDrained(isUntimed_ ? member().id() : 0)) return Status::kPending;
  if (!isPublished()) return Status::kClosed;
  record().amount.store(Channel::kHasSeenDrained);
  if (!wasMarked) dispatch();  // a select stays in the list, so its leaving cannot pass the news on
  return Status::kClosed;
}

ReceiveWait::ReceiveWait(const Caller& caller, Ref first, const Receiver& receiver,
                         std::span<const Ref> others)
    : TakeWait(caller, first, receiver) {
  for (const Ref ref : others) others_.push_back(std::make_unique<TakeWait>(caller, ref, receiver));
}

Status ReceiveWait::attemptEach() {
  receipt_.source = 0;
  Status status = TakeWait::attempt();
  for (uint32_t index = 0; index < others_.size() && status != Status::kDone; index++) {
    if (isPublished() && !other(index).isPublished()) other(index).publish();
    receipt_.source = index + 1;
    const Status next = other(index).poll();
    if (next != Status::kClosed) status = next;
  }
  return status;
}

Status ReceiveWait::attempt() {
  const Status status = attemptEach();
  const auto anyHasMessages = [&] {
    for (size_t index = 0; index < others_.size(); index++) {
      if (other(index).hasMessages()) return true;
    }
    return hasMessages();
  };
  return status == Status::kPending && spinsUntil(anyHasMessages) ? attemptEach() : status;
}

bool ReceiveWait::isWoken() const {
  for (size_t index = 0; index < others_.size(); index++) {
    if (other(index).isPublished() && other(index).isWoken()) return true;
  }
  return Wait::isWoken();
}

Status ReceiveWait::lastTry() {
  for (size_t index = 0; index < others_.size(); index++) {
    other(index).list().reapDeadFront();
    other(index).repair();
    other(index).dispatch();
  }
  return Wait::lastTry();
}

Nanos ReceiveWait::patrol(Nanos now) {
  Nanos interval = Wait::patrol(now);
  for (const std::unique_ptr<Wait>& wait : others_)
    interval = std::min(interval, wait->patrol(now));
  return interval;
}

void ReceiveWait::leave() {
  Wait::leave();
  for (const std::unique_ptr<Wait>& wait : others_) wait->leave();
}

}  // namespace shmsync
