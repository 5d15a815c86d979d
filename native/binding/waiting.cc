// Driving a wait that has begun, whatever it is for.
#include "../core/wait/deadlock.h"
#include "define.h"

namespace shmsync::binding {

using Id = Notifier::Id;

void defineWaiting(Exports& exports) {
  exports.define("now", [](Environment&) { return toMilliseconds(os::now()); });
  exports.define("checkStack", [](Environment& e) { e.checkStack(); });
  exports.define("arrive", [](Environment& e) {
    e.checkStack();
    return toMilliseconds(os::now());
  });
  exports.define("sleep", [](Environment& e, Id id, double deadline) {
    Wait& wait = e.wait(id);
    const Status status = wait.sleep(toNanos(deadline));
    if (status == Status::kDeadlock && (e.deadlock = findDeadlock(wait.member())).empty()) {
      return Status::kPending;
    }
    return e.conclude(id, status);
  });
  exports.define("poll",
                 [](Environment& e, Id id) { return e.conclude(id, e.wait(id).answer(kForever)); });
  exports.define("repair", [](Environment& e, Id id) { e.wait(id).patrol(os::now()); });
  exports.define("end", [](Environment& e, Id id) { e.end(id); });
  exports.define("setQueued", [](Environment& e, Id id, uint32_t count) {
    e.wait(id).record().queued.store(count);
  });

  exports.define("setAlarm", [](Environment& e, Membership& membership, double at) {
    const Id id = e.nextId();
    e.notifier(membership).setAlarm(id, toNanos(at));
    return id;
  });
  exports.define("clearAlarm", [](Environment& e, Membership& membership, Id id, double at) {
    e.notifier(membership).clearAlarm(id, toNanos(at));
  });
  exports.define("takeDue", [](Environment& e, Membership& membership) {
    std::vector<Id> due;
    if (membership.notifier) membership.notifier->takeDue(due);
    Napi::Array ids = Napi::Array::New(e.env(), due.size());
    for (uint32_t i = 0; i < due.size(); i++) ids.Set(i, due[i]);
    return ids;
  });
  exports.define("keepAlive", [](Environment& e, bool isWaiting) { e.keepAlive(isWaiting); });
}

}  // namespace shmsync::binding
