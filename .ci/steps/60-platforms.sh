# Builds the prebuilt binaries, and tests each that can run here.
source test/platforms/tools.sh
run=test/platforms/run.sh

once "$RUN/prebuilds" build_prebuilds

if [[ ${THOROUGH-} ]]; then
  $run node
  build_musl_tests x86_64 "$RUN/musl"
  timeout 600 "$RUN/musl/tests"
else
  $run node test/platforms test/locks/mutex test/data/{channel,codec,map.test} test/space/{format,region-open}
  compile_macos_layer "$RUN/macos.o"
fi
$run bun test/platforms test/locks/mutex
$run deno test/platforms
$run arm64 test/platforms
# Wine has no junctions, and Windows cannot cut short a file that is still mapped.
$run windows test/platforms test/locks/mutex test/space/region-open -t '^(?!.*(linked folder|it was cut short))'
