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

declare -A SANITIZERS=(
  [thread]=-fsanitize=thread
  [address]='-fsanitize=address,undefined -fno-sanitize-recover=all'
)
# The fuzzer shares the core of the address tests, so that has its counters too. Tracing comparisons
# would slow the walks over empty buckets several times.
declare -A COUNTERS=([address]='-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp')

# compile_core SANITIZER: makes build/sanitized/SANITIZER/core.o, unless it is up to date.
compile_core() {
  local object=build/sanitized/$1/core.o
  [[ -e $object && -z $(find native test/native/compile.sh -newer "$object") ]] ||
    compile "$object" "${SANITIZERS[$1]} ${COUNTERS[$1]-}" "${CORE[@]}"
}
