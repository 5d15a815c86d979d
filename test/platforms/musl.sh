#!/usr/bin/env bash
# Runs the C++ core's tests in a static musl build, since Debian has no Node for musl.
#   test/platforms/musl.sh x86_64|aarch64 [DOCTEST OPTION...]
cd "$(dirname "$0")/../.."
source test/platforms/tools.sh

arch=$1
shift
emulator=()
if [[ $arch != "$(uname -m)" ]]; then
  use_qemu
  emulator=("qemu-$arch")
fi

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
build_musl_tests "$arch" "$out"
timeout 600 "${emulator[@]}" "$out/tests" "$@"
