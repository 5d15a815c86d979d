#include "shared_value.h"

namespace shmsync {
namespace {

uint64_t versionOf(uint64_t current) { return current >> SharedValue::kVersionShift; }
uint64_t bufferOf(uint64_t current) { return (current & 3) % kValueBuffers; }

}  // namespace

Shared<uint64_t>* SharedValue::bufferAt(uint64_t index) const {
  return reinterpret_cast<Shared<uint64_t>*>(&cell_ + 1) + index * message::stride(maxBytes_);
}

uint64_t SharedValue::load(uint64_t* buffer) const {
  for (;;) {
    const uint64_t before = current();
    // Nobody can have made so many stores, and JavaScript could not count them exactly.
    if (before >> 53) throw Error(fault::kDamaged, "a value in it is corrupt");
    message::read(buffer, bufferAt(bufferOf(before)), maxBytes_);
    if (current() == before) return before;
  }
}

bool StoreWait::isSpare(uint32_t index) const { return bufferOf(value_.current()) != index; }

Status StoreWait::publishFrom(uint32_t index) {
  message::write(value_.bufferAt(index), content_, value_.maxBytes_);
  for (;;) {
    const uint64_t current = value_.current();
    const uint64_t version = versionOf(current);
    if (expectedVersion_ != SharedValue::kAnyVersion && version != expectedVersion_) {
      return Status::kConflict;
    }
    const uint64_t next = (version + 1) << SharedValue::kVersionShift | index;
    if (value_.cell_.current.cas(current, next)) return Status::kDone;
  }
}

Status StoreWait::attempt() {
  for (uint32_t index = 0; index < kValueBuffers; index++) {
    Latch& latch = value_.cell_.writers[index];
    if (!isSpare(index) || !latch.tryTake(member())) continue;
    // Only the holder of a buffer's latch can make it current, so this second look settles it.
    const Status status = isSpare(index) ? publishFrom(index) : Status::kPending;
    latch.release();
    dispatch();
    if (status != Status::kPending) return status;
  }
  return Status::kPending;
}

void StoreWait::dispatch() {
  list().offerFront([&](const RecordSnapshot&) {
    for (uint32_t index = 0; index < kValueBuffers; index++) {
      if (isSpare(index) && value_.cell_.writers[index].isFree()) return true;
    }
    return false;
  });
}

void StoreWait::repair() {
  for (Latch& latch : value_.cell_.writers) latch.repair(member().space());
}

}  // namespace shmsync
