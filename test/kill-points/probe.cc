// Supplies afterWrite() to a build made with -DSHMSYNC_KILL_POINTS, and stops or kills the process
// at the first write that has not been tried yet.
//
// A write is known by its call stack, and by how many times that stack has written in this run. For
// code that always does the same, that is the Nth write for N = 1, 2, 3... Unlike a bare count it
// skips nothing when a waiter patrols more often in one run than in the last.
#include <dlfcn.h>
#include <execinfo.h>
#include <node_api.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <set>
#include <string>

namespace {

// A stack that writes more often than this is in a loop, which a patrol never leaves.
constexpr int kMaxRepeats = 3;
constexpr int kMaxFrames = 24;

struct Trap {
  int signal = 0;  // none while it is not armed
  int socket = -1;
  int32_t* life = nullptr;
  int32_t* paused = nullptr;
  std::set<std::string> tried;
  std::map<std::string, int> repeats;
  int writes = 0;
};

std::mutex mutex;
Trap trap;

void note(const std::string& stack) {
  std::unique_lock lock(mutex);
  if (trap.signal == 0 || __atomic_load_n(trap.paused, __ATOMIC_SEQ_CST)) return;
  trap.writes++;
  const int repeat = ++trap.repeats[stack];
  const std::string point = stack + "#" + std::to_string(repeat);
  if (repeat > kMaxRepeats || trap.tried.count(point)) return;

  const int signal = trap.signal;
  trap.signal = 0;
  if (signal == SIGKILL) __atomic_fetch_add(trap.life, 1, __ATOMIC_SEQ_CST);
  dprintf(trap.socket, "{\"point\":\"%s\",\"write\":%d}\n", point.c_str(), trap.writes);
  raise(signal);
}

// The offsets of the callers that lie in the same binary as the first.
std::string describe(void** frames, int count) {
  std::string stack;
  dl_find_object binary;  // dladdr() would search all of Node's symbols at every write
  if (_dl_find_object(frames[0], &binary) != 0) return stack;
  const auto isInside = [&](void* at) {
    return at >= binary.dlfo_map_start && at < binary.dlfo_map_end;
  };
  for (int i = 0; i < count && isInside(frames[i]); i++) {
    char text[24];
    const auto offset = static_cast<char*>(frames[i]) - static_cast<char*>(binary.dlfo_map_start);
    snprintf(text, sizeof text, "0x%tx ", offset - 1);
    stack += text;
  }
  return stack;
}

bool isArmed() {
  std::lock_guard lock(mutex);
  return trap.signal != 0;
}

std::string textOf(napi_env env, napi_value value) {
  size_t length = 0;
  napi_get_value_string_utf8(env, value, nullptr, 0, &length);
  std::string text(length, 0);
  napi_get_value_string_utf8(env, value, text.data(), length + 1, &length);
  return text;
}

int32_t* wordOf(napi_env env, napi_value array) {
  void* data = nullptr;
  napi_get_typedarray_info(env, array, nullptr, nullptr, &data, nullptr, nullptr);
  return static_cast<int32_t*>(data);
}

// arm(signal, socket, life, paused, tried): `life` is a word to advance before dying, no write
// counts while the word `paused` is set, and `tried` has a point on each line. Signal 0 disarms.
napi_value arm(napi_env env, napi_callback_info info) {
  napi_value args[5];
  size_t count = 5;
  napi_get_cb_info(env, info, &count, args, nullptr, nullptr);
  Trap next;
  napi_get_value_int32(env, args[0], &next.signal);
  napi_get_value_int32(env, args[1], &next.socket);
  next.life = wordOf(env, args[2]);
  next.paused = wordOf(env, args[3]);
  std::string tried = textOf(env, args[4]);
  for (char *rest = tried.data(), *line; (line = strsep(&rest, "\n"));) next.tried.insert(line);
  std::lock_guard lock(mutex);
  trap = std::move(next);
  return nullptr;
}

// wrote(stack): afterWrite() for JavaScript.
napi_value wrote(napi_env env, napi_callback_info info) {
  napi_value stack;
  size_t count = 1;
  napi_get_cb_info(env, info, &count, &stack, nullptr, nullptr);
  note(textOf(env, stack));
  return nullptr;
}

}  // namespace

namespace shmsync {

void afterWrite() {
  if (!isArmed()) return;
  void* frames[kMaxFrames];
  const int count = backtrace(frames, kMaxFrames);
  note(describe(frames + 1, count - 1));
}

}  // namespace shmsync

NAPI_MODULE_INIT() {
  void* frame;
  backtrace(&frame, 1);  // loads the unwinder once, not in every forked process
  const napi_property_descriptor functions[] = {{.utf8name = "arm", .method = arm},
                                                {.utf8name = "wrote", .method = wrote}};
  napi_define_properties(env, exports, 2, functions);
  return exports;
}
