// What the addon keeps for one JavaScript thread: the spaces it has joined and its pending waits.
#pragma once

#include <napi.h>

#include <unordered_map>

#include "../core/primitives/keyed_mutex.h"
#include "../core/space/region.h"
#include "../core/wait/notifier.h"
#include "transfer.h"

namespace shmsync::binding {

// A joined space. JavaScript knows it by its index.
struct Membership {
  std::shared_ptr<Member> member;
  Region* region = nullptr;  // null in process memory
  std::string path;
  std::unique_ptr<Notifier> notifier;
};

// The leading arguments of every call that begins a wait.
struct WaitRequest {
  Membership& membership;
  Caller caller;
};

// A wait that has to go on is given a positive id. Any other result is a Status.
using Outcome = double;

struct MapFrame;

class Environment {
 public:
  explicit Environment(Napi::Env env);

  // `hooks` is the Hooks of lib/addon/native.ts.
  void start(uint32_t nodeThreadId, Napi::Object hooks);
  uint32_t join(std::shared_ptr<Space> space, Region* region, std::string path, bool observe);
  void leave(uint32_t index);
  Membership& membership(uint32_t index) {
    if (index >= memberships_.size() || !memberships_[index]) throwClosed();
    return *(current_ = memberships_[index].get());
  }

  template <class W, class... Args>
  Outcome begin(const WaitRequest& request, Args&&... args) {
    checkStack();
    return start(request, std::make_unique<W>(request.caller, std::forward<Args>(args)...));
  }
  Wait& wait(Notifier::Id id);
  // Ends the wait unless the status is kPending or the wait lingers.
  Status conclude(Notifier::Id id, Status status);
  void end(Notifier::Id id);

  Notifier& notifier(Membership& membership);
  Notifier::Id nextId() { return ++lastId_; }
  void keepAlive(bool isWaiting);

  // One of these ends every call from JavaScript.
  void finishCall() {
    Membership* const touched = std::exchange(current_, nullptr);
    if (touched && touched->member->takeOwnWake()) drainSoon(*touched->member);
  }
  // For a catch block: the exception that is being handled becomes JavaScript's.
  void rethrowToJavaScript();

  // Throws JavaScript's RangeError unless the stack has room for all that may follow the taking of
  // a lock or a message. A call that takes one does this first, so that an overflow loses nothing.
  void checkStack(uint32_t extra = 0) {
    char here;
    const auto depth = reinterpret_cast<uintptr_t>(&here);
    if (depth - extra < provenDepth_) [[unlikely]]
      probeStack(depth, extra);
  }

  Napi::Env env() const { return env_; }

  int64_t reportedStorage = 0;  // the bytes of process memory that its collector has been told of
  std::string openingPath;      // names the region in an error from before it is joined
  JsTransfer transfer;
  MapFrame* mapFrame = nullptr;  // JavaScript's numbers for a call on a map
  uint64_t keyWords[wordsFor(KeyText::kMaxLength * 2) + 1];
  std::vector<RecordSnapshot> deadlock;  // the cycle that the last kDeadlock was for

 private:
  struct Pending {
    std::unique_ptr<Wait> wait;
    Membership* membership;
    bool isWatched;
  };

  Outcome start(const WaitRequest& request, std::unique_ptr<Wait> wait);
  [[noreturn]] static void throwClosed();
  void drainSoon(Member& member);
  void probeStack(uintptr_t depth, uint32_t extra);
  void throwError(const Error& error);
  napi_threadsafe_function drainFunction();
  void stopNotifiers();

  const Napi::Env env_;
  uint32_t nodeThreadId_ = 0;
  Napi::ObjectReference hooks_;
  napi_threadsafe_function drainFunction_ = nullptr;
  std::vector<std::unique_ptr<Membership>> memberships_;
  Membership* current_ = nullptr;  // the one that the running call is about
  std::unordered_map<Notifier::Id, Pending> pending_;
  Notifier::Id lastId_ = 0;
  uintptr_t provenDepth_ = UINTPTR_MAX;  // the stack, which grows down, has room above this address
};

}  // namespace shmsync::binding
