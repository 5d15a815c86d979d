// Wraps mapped memory in a real SharedArrayBuffer, which workers share instead of copying.
#pragma once

#include <napi.h>

#include <cstddef>
#include <memory>

namespace shmsync::binding {

// Keeps `memory` until the buffer has been collected in every thread that it was sent to.
// A host that cannot do this, such as Deno, gives a plain ArrayBuffer over the same memory. That
// serves this thread, but a worker would be sent a copy, so it must never reach the user.
Napi::Value wrapSharedMemory(Napi::Env env, std::shared_ptr<std::byte> memory, size_t size);

}  // namespace shmsync::binding
