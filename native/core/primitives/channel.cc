#include "channel.h"

namespace shmsync {
namespace {

constexpr int kLatchSpins = 100;
// How long a try outwaits another sender's copy, so that it does not fail while there is room.
constexpr Nanos kLatchPatience = 10 * kMillisecond;

}  // namespace

Shared<uint64_t>* Channel::placeOf(uint64_t position) const {
  return reinterpret_cast<Shared<uint64_t>*>(&cell_ + 1) +
         position % shape_.capacity * message::stride(shape_.maxBytes);
}

// The count at one instant: the head is the same before and after the tail is read.
uint64_t Channel::length() const {
  for (;;) {
    const uint64_t head = cell_.head.load();
    const uint64_t tail = cell_.tail.load() & ~kClosed;
    if (cell_.head.load() != head) continue;
    if (tail - head > shape_.capacity) throw Error(fault::kDamaged, "a channel in it is corrupt");
    return tail - head;
  }
}

void Channel::close() {
  cell_.tail.set(kClosed);
  senders_.offerAll();
  receivers_.offerAll();
}

void Channel::dispatch() {
  receivers_.offerInOrder(
      [&](const RecordSnapshot&, uint64_t kept) { return isClosed() || length() > kept; });
  senders_.offerInOrder([&](const RecordSnapshot&, uint64_t kept) {
    return isClosed() || (length() + kept < shape_.capacity && cell_.sender.isFree());
  });
}

Status Channel::append(const uint64_t* content) {
  const uint64_t tail = cell_.tail.load();
  if (tail & kClosed) return Status::kClosed;
  if (length() == shape_.capacity) return Status::kPending;
  message::write(placeOf(tail), content, shape_.maxBytes);
  return cell_.tail.cas(tail, tail + 1) ? Status::kDone : Status::kClosed;
}

bool SendWait::takeLatch() {
  Latch& latch = channel_.cell_.sender;
  for (int spins = 0; spins < kLatchSpins; spins++, os::pause()) {
    if (latch.tryTake(member())) return true;
  }
  for (const Nanos end = os::now() + kLatchPatience; isTry() && os::now() < end; os::yieldCpu()) {
    repair();
    if (latch.tryTake(member())) return true;
  }
  return false;
}

Status SendWait::attempt() {
  const auto hasRoom = [&] {
    return channel_.length() + countStarvingAhead() < channel_.shape_.capacity;
  };
  if (channel_.isClosed()) return Status::kClosed;
  if (!(hasRoom() || spinsUntil(hasRoom)) || !takeLatch()) return Status::kPending;
  const Status status = channel_.append(buffer_);
  channel_.cell_.sender.release();
  dispatch();
  return status;
}

Status ReceiveWait::attempt() {
  for (;;) {
    const bool wasClosed = channel_.isClosed();
    const uint64_t head = channel_.cell_.head.load();
    const uint64_t length = channel_.length();
    if (length == 0 && wasClosed) return Status::kClosed;
    if (length <= countStarvingAhead()) {
      if (spinsUntil([&] { return channel_.length() > length; })) continue;
      return Status::kPending;
    }
    message::read(buffer_, channel_.placeOf(head), channel_.shape_.maxBytes);
    if (!channel_.cell_.head.cas(head, head + 1)) continue;
    if (length > 1)
      message::prefetchLike(buffer_, channel_.placeOf(head + 1), channel_.shape_.maxBytes);
    dispatch();
    return Status::kDone;
  }
}

}  // namespace shmsync
