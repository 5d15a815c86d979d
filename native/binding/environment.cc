#include "environment.h"

#include <algorithm>

namespace shmsync::binding {

// The hook runs when a worker ends, however it ends. Waits are dropped without leave(), so that the
// sweep treats them as a dead thread's, and a Cond's signal is passed on.
Environment::Environment(Napi::Env env)
    : transfer(env, [this](uint32_t extra) { checkStack(extra); }), env_(env) {
  env.AddCleanupHook([this] {
    stopNotifiers();
    pending_.clear();
    memberships_.clear();
  });
}

void Environment::start(uint32_t nodeThreadId, Napi::Object hooks) {
  nodeThreadId_ = nodeThreadId;
  hooks_ = Napi::Persistent(hooks);
}

uint32_t Environment::join(std::shared_ptr<Space> space, Region* region, std::string path,
                           bool observe) {
  auto joined = std::make_unique<Membership>();
  joined->member = observe ? std::make_shared<Member>(std::move(space))
                           : std::make_shared<Member>(std::move(space), nodeThreadId_);
  joined->region = region;
  joined->path = std::move(path);
  const size_t index =
      std::find(memberships_.begin(), memberships_.end(), nullptr) - memberships_.begin();
  if (index == memberships_.size()) memberships_.emplace_back();
  memberships_[index] = std::move(joined);
  return static_cast<uint32_t>(index);
}

void Environment::leave(uint32_t index) {
  Membership& left = membership(index);
  left.notifier.reset();
  std::erase_if(pending_, [&](const auto& item) { return item.second.membership == &left; });
  current_ = nullptr;
  memberships_[index].reset();
}

void Environment::throwClosed() { throw Error(fault::kClosed, "it has been closed"); }

Outcome Environment::start(const WaitRequest& request, std::unique_ptr<Wait> wait) {
  current_ = &request.membership;
  try {
    const Status status = wait->start();
    if (status != Status::kPending) {
      wait->leave();
      return static_cast<Outcome>(status);
    }
    const Notifier::Id id = nextId();
    const bool isWatched = request.caller.mode == Mode::kAsync;
    if (isWatched) notifier(request.membership).add(id, *wait);
    pending_.emplace(id, Pending{std::move(wait), &request.membership, isWatched});
    return static_cast<Outcome>(id);
  } catch (...) {
    if (wait) wait->leave();
    throw;
  }
}

Wait& Environment::wait(Notifier::Id id) {
  const auto found = pending_.find(id);
  if (found == pending_.end()) throwClosed();
  current_ = found->second.membership;
  return *found->second.wait;
}

Status Environment::conclude(Notifier::Id id, Status status) {
  if (status != Status::kPending && !wait(id).lingers()) end(id);
  return status;
}

void Environment::end(Notifier::Id id) {
  const auto item = pending_.extract(id);
  if (!item) return;
  const Pending& ended = item.mapped();
  current_ = ended.membership;
  if (ended.isWatched) ended.membership->notifier->remove(*ended.wait);
  ended.wait->leave();
}

Notifier& Environment::notifier(Membership& membership) {
  if (!membership.notifier) {
    membership.notifier =
        std::make_unique<Notifier>(*membership.member, [function = drainFunction()] {
          napi_call_threadsafe_function(function, nullptr, napi_tsfn_nonblocking);
        });
  }
  return *membership.notifier;
}

napi_threadsafe_function Environment::drainFunction() {
  if (drainFunction_) return drainFunction_;
  const auto askToDrain = hooks_.Get("drain").As<Napi::Function>();
  drainFunction_ = Napi::ThreadSafeFunction::New(env_, askToDrain, "shmsync", 0, 1);
  napi_unref_threadsafe_function(env_, drainFunction_);
  // Hooks run last first, so this one stops the function's callers before Node destroys it.
  Napi::Env(env_).AddCleanupHook([this] { stopNotifiers(); });
  return drainFunction_;
}

void Environment::stopNotifiers() {
  for (const std::unique_ptr<Membership>& joined : memberships_) {
    if (joined) joined->notifier.reset();
  }
}

void Environment::keepAlive(bool isWaiting) {
  (isWaiting ? napi_ref_threadsafe_function : napi_unref_threadsafe_function)(env_,
                                                                              drainFunction());
}

// The call that this ends has taken effect, and must not seem to fail because the stack is full.
void Environment::drainSoon(Member& member) {
  try {
    hooks_.Get("drainSoon").As<Napi::Function>().Call({});
  } catch (const Napi::Error&) {
    member.wakeOwnNotifier();
  }
}

// Only JavaScript can tell how much stack it has left. V8 wants 40 KiB to compile a function, which
// it does on the function's first call. One probe answers for a little deeper too.
void Environment::probeStack(uintptr_t depth, uint32_t extra) {
  constexpr uint32_t kRoom = 56 << 10;
  constexpr uint32_t kStep = 8 << 10;
  hooks_.Get("probeStack")
      .As<Napi::Function>()
      .Call({Napi::Number::New(env_, kRoom + extra + kStep)});
  provenDepth_ = depth - extra - kStep;
}

void Environment::rethrowToJavaScript() {
  try {
    try {
      throw;
    } catch (const Error& error) {
      throwError(error);
    }
  } catch (const Napi::Error& error) {
    error.ThrowAsJavaScriptException();
  } catch (const std::exception& error) {
    Napi::Error::New(env_, error.what()).ThrowAsJavaScriptException();
  }
}

void Environment::throwError(const Error& error) {
  const Membership* const touched = std::exchange(current_, nullptr);
  const std::string path = touched ? touched->path : std::exchange(openingPath, "");
  const Napi::Value thrown =
      hooks_.Get("regionError")
          .As<Napi::Function>()
          .Call({Napi::String::New(env_, error.code), Napi::String::New(env_, path),
                 Napi::String::New(env_, error.what())});
  napi_throw(env_, thrown);
}

}  // namespace shmsync::binding
