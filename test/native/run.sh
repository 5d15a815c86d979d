#!/usr/bin/env bash
# Builds and runs the core's tests under a sanitizer. Needs clang, its runtimes and doctest.
#
#   test/native/run.sh thread|address [DOCTEST_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/../.."
source test/native/compile.sh

case ${1-} in
  # Filling every slot takes one thread and, under this sanitizer, most of the time.
  thread) set -- "$@" '--test-case-exclude=Space: every slot*' ;;
  address) ;;
  *) echo "usage: $0 thread|address [DOCTEST_OPTION...]" >&2 && exit 2 ;;
esac
sanitizer=$1
shift
flags=${SANITIZERS[$sanitizer]}
out=build/sanitized/$sanitizer

compile_core "$sanitizer" &
core=$!
compile "$out/tests.o" "$flags -O0" test/native/main.cc test/native/*_test.cc
wait $core
clang++ $flags -pthread "$out/core.o" "$out/tests.o" -o "$out/tests"
TSAN_OPTIONS=halt_on_error=1 timeout 600 "$out/tests" "$@"
