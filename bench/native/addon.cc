// What the JavaScript benchmarks need from the system, and the pthread peers.
// Plain Node-API with bound data is the cheapest native call, so the peers are at their best.
#include <node_api.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>

#include "system.h"

namespace {

using bench::check;

struct Monitor {
  pthread_mutex_t mutex;
  pthread_cond_t cond;
};

template <size_t N>
std::array<napi_value, N> arguments(napi_env env, napi_callback_info info) {
  std::array<napi_value, N> values;
  size_t count = N;
  napi_get_cb_info(env, info, &count, values.data(), nullptr, nullptr);
  return values;
}

int32_t integer(napi_env env, napi_value value) {
  int32_t result = 0;
  napi_get_value_int32(env, value, &result);
  return result;
}

void* address(napi_env env, napi_value view) {
  void* data = nullptr;
  napi_get_typedarray_info(env, view, nullptr, nullptr, &data, nullptr, nullptr);
  return data;
}

void define(napi_env env, napi_value object, const char* name, napi_callback callback,
            void* data = nullptr) {
  napi_value function;
  napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, data, &function);
  napi_set_named_property(env, object, name, function);
}

napi_value map(napi_env env, napi_callback_info info) {
  int descriptor = integer(env, arguments<1>(env, info)[0]);
  struct stat status;
  check(fstat(descriptor, &status) == 0, "fstat");
  void* bytes = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  check(bytes != MAP_FAILED, "mmap");
  auto unmap = [](napi_env, void* data, void* size) {
    munmap(data, reinterpret_cast<size_t>(size));
  };
  napi_value buffer = nullptr;
  napi_create_external_arraybuffer(env, bytes, status.st_size, unmap,
                                   reinterpret_cast<void*>(status.st_size), &buffer);
  return buffer;
}

napi_value cpuFor(napi_env env, napi_callback_info info) {
  napi_value cpu;
  napi_create_int32(env, bench::cpuFor(integer(env, arguments<1>(env, info)[0])), &cpu);
  return cpu;
}

napi_value pin(napi_env env, napi_callback_info info) {
  bench::pin(integer(env, arguments<1>(env, info)[0]));
  return nullptr;
}

napi_value spin(napi_env env, napi_callback_info info) {
  bench::spin(integer(env, arguments<1>(env, info)[0]));
  return nullptr;
}

napi_value dieWithParent(napi_env, napi_callback_info) {
  bench::dieWithParent();
  return nullptr;
}

napi_value futexWait(napi_env env, napi_callback_info info) {
  auto [word, expected] = arguments<2>(env, info);
  bench::sleepWhile(address(env, word), integer(env, expected));
  return nullptr;
}

napi_value futexWakeAll(napi_env env, napi_callback_info info) {
  bench::wakeAll(address(env, arguments<1>(env, info)[0]));
  return nullptr;
}

napi_value initMonitor(napi_env env, napi_callback_info info) {
  auto* monitor = static_cast<Monitor*>(address(env, arguments<1>(env, info)[0]));
  bench::initRobust(monitor->mutex);
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  check(pthread_cond_init(&monitor->cond, &attributes) == 0, "pthread_cond_init");
  return nullptr;
}

int lock(Monitor& monitor) { return pthread_mutex_lock(&monitor.mutex); }
int unlock(Monitor& monitor) { return pthread_mutex_unlock(&monitor.mutex); }
int wait(Monitor& monitor) { return pthread_cond_wait(&monitor.cond, &monitor.mutex); }
int notify(Monitor& monitor) { return pthread_cond_signal(&monitor.cond); }

template <int (*Operation)(Monitor&)>
napi_value bound(napi_env env, napi_callback_info info) {
  void* monitor;
  napi_get_cb_info(env, info, nullptr, nullptr, nullptr, &monitor);
  if (int code = Operation(*static_cast<Monitor*>(monitor))) {
    napi_throw_error(env, nullptr, strerror(code));
  }
  return nullptr;
}

napi_value monitor(napi_env env, napi_callback_info info) {
  void* data = address(env, arguments<1>(env, info)[0]);
  napi_value object;
  napi_create_object(env, &object);
  define(env, object, "lock", bound<lock>, data);
  define(env, object, "unlock", bound<unlock>, data);
  define(env, object, "wait", bound<wait>, data);
  define(env, object, "signal", bound<notify>, data);
  return object;
}

}  // namespace

NAPI_MODULE_INIT() {
  define(env, exports, "map", map);
  define(env, exports, "cpuFor", cpuFor);
  define(env, exports, "pin", pin);
  define(env, exports, "spin", spin);
  define(env, exports, "dieWithParent", dieWithParent);
  define(env, exports, "futexWait", futexWait);
  define(env, exports, "futexWakeAll", futexWakeAll);
  define(env, exports, "initMonitor", initMonitor);
  define(env, exports, "monitor", monitor);
  return exports;
}
