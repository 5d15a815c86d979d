{
  "targets": [
    {
      "target_name": "shmsync",
      "sources": [
        "native/binding/addon.cc",
        "native/binding/environment.cc",
        "native/binding/homes.cc",
        "native/binding/inspection.cc",
        "native/binding/primitives.cc",
        "native/binding/shared_buffer.cc",
        "native/binding/waiting.cc",
        "native/core/channel.cc",
        "native/core/cond.cc",
        "native/core/deadlock.cc",
        "native/core/directory.cc",
        "native/core/keyed_mutex.cc",
        "native/core/line.cc",
        "native/core/mutex.cc",
        "native/core/notifier.cc",
        "native/core/process_space.cc",
        "native/core/recovery.cc",
        "native/core/region.cc",
        "native/core/region_file.cc",
        "native/core/rw_mutex.cc",
        "native/core/semaphore.cc",
        "native/core/shared_value.cc",
        "native/core/space.cc",
        "native/core/thread.cc",
        "native/core/wait.cc",
        "native/core/wait_group.cc",
        "native/os/linux.cc"
      ],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": [
        "NAPI_VERSION=8",
        "NAPI_CPP_EXCEPTIONS",
        "NODE_ADDON_API_CPP_EXCEPTIONS_ALL",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"
      ],
      "cflags_cc!": ["-fno-exceptions", "-std=gnu++17", "-O3"],
      "cflags_cc": ["-std=c++20", "-O2", "-fexceptions", "-fvisibility=hidden"],
      "ldflags": ["-Wl,-z,nodelete"]
    }
  ]
}
