#include "shared_buffer.h"

#include <dlfcn.h>
#include <v8.h>

namespace shmsync::binding {

Napi::Value wrapSharedMemory(Napi::Env env, std::shared_ptr<std::byte> memory, size_t size) {
  using Owner = std::shared_ptr<std::byte>;
  using Create =
      napi_status (*)(napi_env, void*, size_t, void (*)(void*, void*), void*, napi_value*);
  static const auto create =
      reinterpret_cast<Create>(dlsym(RTLD_DEFAULT, "node_api_create_external_sharedarraybuffer"));

  auto* owner = new Owner(std::move(memory));
  if (create) {
    napi_value buffer = nullptr;
    const auto release = [](void*, void* hint) { delete static_cast<Owner*>(hint); };
    const napi_status status = create(env, owner->get(), size, release, owner, &buffer);
    NAPI_THROW_IF_FAILED(env, status);
    return {env, buffer};
  }

  // Node-API before Node 24.16 has no such call. V8's own is frozen in those release lines.
  const auto release = [](void*, size_t, void* hint) { delete static_cast<Owner*>(hint); };
  const v8::Local<v8::SharedArrayBuffer> buffer = v8::SharedArrayBuffer::New(
      v8::Isolate::GetCurrent(),
      v8::SharedArrayBuffer::NewBackingStore(owner->get(), size, release, owner));
  return {env, reinterpret_cast<napi_value>(*buffer)};
}

}  // namespace shmsync::binding
