#!/usr/bin/env bash
# Runs the C++ core's tests in a static musl build, since Debian has no Node for musl.
#   test/platforms/musl.sh x86_64|aarch64 [DOCTEST OPTION...]
cd "$(dirname "$0")/../.."
source test/platforms/tools.sh
use_zig
apt_install doctest-dev

arch=$1
shift
emulator=()
if [[ $arch != "$(uname -m)" ]]; then
  use_qemu
  emulator=("qemu-$arch")
fi

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
cp -r /usr/include/doctest "$out" # the rest of that folder is glibc's
printf '#include "%s"\n' native/core/*/*.cc native/os/{linux,posix,posix_file}.cc >"$out/core.cc"
printf '#include "%s"\n' test/native/main.cc test/native/*_test.cc >"$out/tests.cc"

compile=(zig c++ -target "$arch-linux-musl" -std=c++20 -iquote . -isystem "$out")
"${compile[@]}" -O0 -g0 -fno-sanitize=undefined -c "$out/tests.cc" -o "$out/tests.o"
"${compile[@]}" -O2 -s -static "$out/core.cc" "$out/tests.o" -o "$out/tests"
timeout 600 "${emulator[@]}" "$out/tests" "$@"
