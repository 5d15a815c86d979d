// Driving a wait that has begun, whatever it is for.
#include "../core/deadlock.h"
#include "define.h"

namespace shmsync::binding {

using Id = Notifier::Id;

void defineWaiting(Exports& exports) {
  exports.define("now", [](Environment&) { return toMilliseconds(os::now()); });
  exports.define("sleep", [](Environment& e, Id id, double deadline) {
    Wait& wait = e.wait(id);
    const Status status = wait.sleep(toNanos(deadline));
    if (status == Status::kDeadlock && (e.deadlock = findDeadlock(wait.thread())).empty()) {
      return Status::kPending;
    }
    return e.conclude(id, status);
  });
  exports.define("poll", [](Environment& e, Id id) { return e.conclude(id, e.wait(id).poll()); });
  exports.define("repair", [](Environment& e, Id id) { e.wait(id).patrol(os::now()); });
  exports.define("end", [](Environment& e, Id id) { e.end(id); });
  exports.define("setQueued", [](Environment& e, Id id, uint32_t count) {
    e.wait(id).record().queued.store(count);
  });

  exports.define("setAlarm", [](Environment& e, Home& home, double at) {
    const Id id = e.nextId();
    e.notifier(home).setAlarm(id, toNanos(at));
    return id;
  });
  exports.define("clearAlarm", [](Environment& e, Home& home, Id id, double at) {
    e.notifier(home).clearAlarm(id, toNanos(at));
  });
  exports.define("collect", [](Environment& e, Home& home) {
    std::vector<Id> due;
    if (home.notifier) home.notifier->collect(due);
    Napi::Array ids = Napi::Array::New(e.env(), due.size());
    for (uint32_t i = 0; i < due.size(); i++) ids.Set(i, due[i]);
    return ids;
  });
  exports.define("keepAlive", [](Environment& e, bool isWaiting) { e.keepAlive(isWaiting); });
}

}  // namespace shmsync::binding
