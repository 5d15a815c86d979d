#!/usr/bin/env bash
# Builds and runs the region fuzzer under AddressSanitizer and UBSan. Needs clang and its runtimes.
#
#   test/fuzz/run.sh SECONDS [LIBFUZZER_OPTION...]
#
# A failing input is saved in build/fuzz/. To see it again: build/fuzz/fuzzer FILE
set -euo pipefail
cd "$(dirname "$0")/../.."
source test/native/compile.sh

seconds=${1:?usage: $0 SECONDS [LIBFUZZER_OPTION...]}
shift
out=build/fuzz
checks=${SANITIZERS[address]}

compile_core address &
core=$!
compile $out/target.o "$checks -O0" test/fuzz/*.cc
wait $core
clang++ $checks -fsanitize=fuzzer build/sanitized/address/core.o $out/target.o -o $out/fuzzer
mkdir -p $out/corpus
gunzip <test/samples/format-1.gz >$out/format-1
# In memory, and removed even after a crash.
TMPDIR=$(mktemp -d /dev/shm/shmsync-fuzz-XXXXXX)
export TMPDIR
trap 'rm -r "$TMPDIR"' EXIT
$out/fuzzer $out/corpus -max_total_time="$seconds" -max_len=128 -len_control=20 -timeout=20 \
  -artifact_prefix=$out/ -print_final_stats=1 "$@"
