{
  "targets": [
    {
      "target_name": "shmsync",
      "sources": [
        "native/binding.cc",
        "native/core/map.cc",
        "native/core/primitives.cc",
        "native/core/recovery.cc",
        "native/core/space.cc",
        "native/core/wait.cc"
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
