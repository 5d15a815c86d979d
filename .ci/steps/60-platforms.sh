# Builds every prebuilt binary, and tests each that can run here.
source test/platforms/tools.sh
run=test/platforms/run.sh

# Compiling takes whatever time the downloads and the tests leave idle.
use_zig
npm run -s build:prebuilds -- linux-x64-glibc &
first=$!
apt_install g++-mingw-w64-x86-64-posix wine wine64 doctest-dev \
  qemu-user libc6-arm64-cross libstdc++6-arm64-cross
wait $first
nice npm run -s build:prebuilds -- win32-x64 linux-arm64-glibc linux-{x64,arm64}-musl \
  darwin-{x64,arm64} &
rest=$!

$run node20 test/platforms
for version in 22 24 26; do $run "node$version"; done
$run bun test/platforms test/locks/mutex
$run deno test/platforms
wait $rest

test/platforms/musl.sh x86_64
$run arm64 test/platforms
# Wine has no junctions, and Windows cannot cut short a file that is still mapped.
$run windows test/platforms test/locks/mutex test/space/region-open -t '^(?!.*(linked folder|it was cut short))'
