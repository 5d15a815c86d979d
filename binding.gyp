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
        "native/binding/v8_shared_buffer.cc",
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
        "native/core/verify.cc",
        "native/core/wait.cc",
        "native/core/wait_group.cc"
      ],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": [
        "NAPI_VERSION=8",
        "NAPI_CPP_EXCEPTIONS",
        "NODE_ADDON_API_CPP_EXCEPTIONS_ALL",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"
      ],
      "conditions": [
        [
          "OS=='linux'",
          {
            "sources": ["native/os/linux.cc", "native/os/posix.cc", "native/os/posix_file.cc"],
            "cflags_cc!": ["-fno-exceptions", "-std=gnu++17", "-O3"],
            "cflags_cc": ["-std=c++20", "-O2", "-fexceptions", "-fvisibility=hidden"],
            "ldflags": ["-Wl,-z,nodelete"],
            "libraries": ["-ldl"]
          }
        ],
        [
          "OS=='mac'",
          {
            "sources": ["native/os/macos.cc", "native/os/posix.cc", "native/os/posix_file.cc"],
            "xcode_settings": {
              "CLANG_CXX_LANGUAGE_STANDARD": "c++20",
              "GCC_ENABLE_CPP_EXCEPTIONS": "YES",
              "GCC_SYMBOLS_PRIVATE_EXTERN": "YES",
              "MACOSX_DEPLOYMENT_TARGET": "11.0"
            }
          }
        ],
        [
          "OS=='win'",
          {
            "sources": [
              "native/os/windows.cc",
              "native/os/windows_file.cc",
              "native/os/windows_support.cc"
            ],
            "defines!": ["_HAS_EXCEPTIONS=0"],
            "defines": ["_HAS_EXCEPTIONS=1"],
            "libraries": ["-ladvapi32", "-lbcrypt", "-lsynchronization", "-luserenv"],
            "msvs_settings": {
              "VCCLCompilerTool": {
                "ExceptionHandling": 1,
                "AdditionalOptions!": ["-std:c++17"],
                "AdditionalOptions": ["-std:c++20", "/utf-8"]
              }
            }
          }
        ]
      ]
    }
  ]
}
