// fork(), so that a test can have a new Node process for a twentieth of the cost of starting one.
// Only the calling thread survives it, so the caller must run with --single-threaded and
// --v8-pool-size=1.
#include <node.h>
#include <node_api.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>

extern "C" int uv_loop_fork(uv_loop_s* loop);

namespace {

// V8 asks for its heap to be left out of a child.
void inheritAllMemory() {
  FILE* maps = fopen("/proc/self/maps", "r");
  for (size_t start, end; fscanf(maps, "%zx-%zx%*[^\n]", &start, &end) == 2;) {
    madvise(reinterpret_cast<void*>(start), end - start, MADV_DOFORK);
  }
  fclose(maps);
}

// V8 posts a few tasks to its pool even with --single-threaded. An idle pool thread waits on a
// condition variable, and in a child, where that thread is missing, signalling the variable can
// block for good. So give the pool's one thread a task that never ends.
void occupyThreadPool() {
  static std::atomic<bool> isOccupied;
  struct EndlessTask : v8::Task {
    void Run() override {
      for (isOccupied = true;;) pause();
    }
  };
  node::Environment* environment =
      node::GetCurrentEnvironment(v8::Isolate::GetCurrent()->GetCurrentContext());
  node::GetMultiIsolatePlatform(environment)
      ->PostTaskOnWorkerThread(v8::TaskPriority::kUserVisible, std::make_unique<EndlessTask>());
  while (!isOccupied) usleep(100);
}

// Returns its own pid in the child, and 0 in the parent.
napi_value forkProcess(napi_env env, napi_callback_info) {
  signal(SIGCHLD, SIG_IGN);  // children leave no zombies
  inheritAllMemory();
  const pid_t child = fork();
  uv_loop_s* loop;
  napi_get_uv_event_loop(env, &loop);
  if (child < 0 || (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) || uv_loop_fork(loop)))) {
    napi_throw_error(env, nullptr, "cannot fork");
    return nullptr;
  }
  napi_value result;
  napi_create_int32(env, child == 0 ? getpid() : 0, &result);
  return result;
}

}  // namespace

NAPI_MODULE_INIT() {
  occupyThreadPool();
  napi_create_function(env, "fork", NAPI_AUTO_LENGTH, forkProcess, nullptr, &exports);
  return exports;
}
