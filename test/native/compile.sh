# Shared by the scripts that build the core with clang's sanitizers. Run from the root.

CORE=(native/core/*/*.cc $(ls native/os/*.cc | grep -v -e windows -e macos))
COMMON=(-std=c++20 -O1 -g1 -pthread -Wall -Wextra -fno-omit-frame-pointer)

# compile OBJECT FLAGS SOURCE...: as one unit, which is several times quicker than one by one.
compile() {
  local object=$1 flags=$2
  shift 2
  mkdir -p "$(dirname "$object")"
  printf '#include "%s"\n' "$@" | clang++ "${COMMON[@]}" $flags -I. -x c++ -c - -o "$object"
}

ADDRESS='-fsanitize=address,undefined -fno-sanitize-recover=all'
ADDRESS_CORE=build/sanitized/address/core.o

# The tests and the fuzzer share this object, so it has the fuzzer's counters too. Tracing comparisons
# would slow the walks over empty buckets several times.
compile_address_core() {
  [[ -e $ADDRESS_CORE && -z $(find native test/native/compile.sh -newer $ADDRESS_CORE) ]] ||
    compile $ADDRESS_CORE "$ADDRESS -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp" "${CORE[@]}"
}
