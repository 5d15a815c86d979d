// Channels and shared values.
#include "../core/primitives/channel_waits.h"
#include "../core/primitives/shared_value.h"
#include "define.h"

namespace shmsync::binding {
namespace {

Receiver receiverIn(Environment& e, bool holds) {
  return {e.transfer, e.transfer.receipt(), holds};
}

void defineTransfer(Exports& exports) {
  exports.define("transferBuffer", [](Environment& e) { return e.transfer.buffer(); });
  exports.define("lend", [](Environment& e, Napi::Uint8Array bytes) { e.transfer.lend(bytes); });
  exports.define("takeApart", [](Environment& e) { return e.transfer.takeApart(); });
}

void defineChannel(Exports& exports) {
  exports.define("send", [](Environment& e, WaitRequest request, Ref ref) {
    return e.begin<SendWait>(request, ref, e.transfer);
  });
  exports.define("receive", [](Environment& e, WaitRequest request, Ref ref, bool holds) {
    return e.begin<ReceiveWait>(request, ref, receiverIn(e, holds));
  });
  exports.define("select", [](Environment& e, WaitRequest request, Napi::Float64Array numbers,
                              uint32_t count, bool holds) {
    std::vector<Ref> refs(count);
    for (size_t index = 0; index < refs.size(); index++)
      refs[index] = static_cast<Ref>(numbers[index]);
    return e.begin<ReceiveWait>(request, refs[0], receiverIn(e, holds), std::span(refs).subspan(1));
  });
  exports.define("finishDelivery", [](Environment&, Member& member, Ref ref, DeliveryId id) {
    Channel(member, ref).finish(id);
  });
  exports.define("closeChannel",
                 [](Environment&, Member& member, Ref ref) { Channel(member, ref).close(); });
  exports.define("reopenChannel",
                 [](Environment&, Member& member, Ref ref) { Channel(member, ref).reopen(); });
  exports.define("channelLength", [](Environment&, Member& member, Ref ref) {
    return Channel(member, ref).length();
  });
  exports.define("channelHeld",
                 [](Environment&, Member& member, Ref ref) { return Channel(member, ref).held(); });
  exports.define("isChannelClosed", [](Environment&, Member& member, Ref ref) {
    return Channel(member, ref).isClosed();
  });
}

void defineValue(Exports& exports) {
  exports.define("currentValue", [](Environment&, Member& member, Ref ref) {
    return SharedValue(member, ref).current();
  });
  exports.define("loadValue", [](Environment& e, Member& member, Ref ref) {
    e.checkStack();
    return SharedValue(member, ref).load(e.transfer);
  });
  exports.define("storeValue",
                 [](Environment& e, WaitRequest request, Ref ref, uint64_t expectedStores) {
                   return e.begin<StoreWait>(request, ref, expectedStores, e.transfer);
                 });
  exports.define("reserveValue",
                 [](Environment& e, WaitRequest request, Ref ref, double milliseconds) {
                   return e.begin<ReserveWait>(request, ref, toNanos(milliseconds));
                 });
  exports.define("unreserveValue", [](Environment&, Member& member, Ref ref) {
    SharedValue(member, ref).unreserve();
  });
  exports.define("watchValue",
                 [](Environment& e, WaitRequest request, Ref ref, uint64_t seenStores) {
                   return e.begin<WatchWait>(request, ref, seenStores);
                 });
}

}  // namespace

void defineData(Exports& exports) {
  defineTransfer(exports);
  defineChannel(exports);
  defineValue(exports);
}

}  // namespace shmsync::binding
