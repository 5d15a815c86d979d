# Builds the prebuilt binaries, and tests each that can run here.
source test/platforms/tools.sh
run=test/platforms/run.sh

once "$RUN/prebuilds" build_prebuilds

# No other binary has macOS's own source in it.
use_zig
zig c++ -target aarch64-macos.13.5 -std=c++20 -Wall -Werror -I. -x c++ -c -o "$RUN/macos.o" - \
  < <(printf '#include "%s"\n' native/os/{macos,posix*}.cc)

$run node test/platforms test/locks/mutex test/data/{channel,codec,map.test} test/space/{format,region-open}
$run bun test/platforms test/locks/mutex
$run deno test/platforms
$run arm64 test/platforms
# Wine has no junctions, and Windows cannot cut short a file that is still mapped.
$run windows test/platforms test/locks/mutex test/space/region-open -t '^(?!.*(linked folder|it was cut short))'

if [[ ${THOROUGH-} ]]; then
  $run node
  build_musl_tests x86_64 "$RUN/musl"
  timeout 600 "$RUN/musl/tests"
fi
