{
  "targets": [
    {
      "target_name": "shmsync",
      "sources": [
        "native/binding/addon.cc",
        "native/binding/data.cc",
        "native/binding/environment.cc",
        "native/binding/inspection.cc",
        "native/binding/map.cc",
        "native/binding/primitives.cc",
        "native/binding/shared_buffer.cc",
        "native/binding/spaces.cc",
        "native/binding/transfer.cc",
        "native/binding/waiting.cc",
        "native/core/map/budget.cc",
        "native/core/map/cleaner.cc",
        "native/core/map/held_shard.cc",
        "native/core/map/index.cc",
        "native/core/map/log.cc",
        "native/core/map/reader.cc",
        "native/core/map/shared_map.cc",
        "native/core/map/writer.cc",
        "native/core/primitives/channel.cc",
        "native/core/primitives/channel_waits.cc",
        "native/core/primitives/cond.cc",
        "native/core/primitives/deliveries.cc",
        "native/core/primitives/keyed_mutex.cc",
        "native/core/primitives/mutex.cc",
        "native/core/primitives/rw_mutex.cc",
        "native/core/primitives/segments.cc",
        "native/core/primitives/semaphore.cc",
        "native/core/primitives/shared_value.cc",
        "native/core/primitives/wait_group.cc",
        "native/core/recovery/kinds.cc",
        "native/core/recovery/migration.cc",
        "native/core/recovery/objects.cc",
        "native/core/recovery/recovery.cc",
        "native/core/recovery/verify.cc",
        "native/core/space/directory.cc",
        "native/core/space/extents.cc",
        "native/core/space/member.cc",
        "native/core/space/process_cells.cc",
        "native/core/space/process_space.cc",
        "native/core/space/region.cc",
        "native/core/space/region_file.cc",
        "native/core/space/settings.cc",
        "native/core/space/space.cc",
        "native/core/space/storage.cc",
        "native/core/space/transaction.cc",
        "native/core/wait/barging.cc",
        "native/core/wait/deadlock.cc",
        "native/core/wait/notifier.cc",
        "native/core/wait/wait.cc",
        "native/core/wait/wait_list.cc"
      ],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": [
        "NAPI_VERSION=10",
        "NAPI_CPP_EXCEPTIONS",
        "NODE_ADDON_API_CPP_EXCEPTIONS_ALL",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"
      ],
      "conditions": [
        [
          "OS=='linux'",
          {
            "sources": [
              "native/os/linux.cc",
              "native/os/posix.cc",
              "native/os/posix_file.cc",
              "native/os/posix_pin.cc"
            ],
            "cflags_cc!": ["-fno-exceptions", "-std=gnu++17", "-O3"],
            "cflags_cc": ["-std=c++20", "-O2", "-fexceptions", "-fvisibility=hidden"],
            "ldflags": ["-Wl,-z,nodelete"],
            "libraries": ["-ldl"]
          }
        ],
        [
          "OS=='mac'",
          {
            "sources": [
              "native/os/macos.cc",
              "native/os/posix.cc",
              "native/os/posix_file.cc",
              "native/os/posix_pin.cc"
            ],
            "xcode_settings": {
              "CLANG_CXX_LANGUAGE_STANDARD": "c++20",
              "GCC_ENABLE_CPP_EXCEPTIONS": "YES",
              "GCC_SYMBOLS_PRIVATE_EXTERN": "YES",
              "MACOSX_DEPLOYMENT_TARGET": "13.5"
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
