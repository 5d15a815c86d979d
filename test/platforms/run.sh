#!/usr/bin/env bash
# Runs Vitest on a prebuilt binary in another runtime, from Debian x64.
#   test/platforms/run.sh node20|node22|node24|node26|bun|deno|arm64|windows [VITEST ARGUMENT...]
cd "$(dirname "$0")/../.."
source test/platforms/tools.sh

runtime=$1
shift
vitest=(node_modules/vitest/vitest.mjs run --config test/platforms/vitest.config.mts "$@")
export PREBUILDS_ONLY=1 SHMSYNC_TEST_RUNTIME=$runtime

case $runtime in
  node*)
    prefix=$(conda_env "$runtime" "nodejs=${runtime#node}")
    PATH="$prefix/bin:$PATH" node "${vitest[@]}"
    ;;
  bun)
    folder=$(npm_package @oven/bun-linux-x64@1.5.0)
    "$folder/bin/bun" --bun "${vitest[@]}"
    ;;
  deno)
    folder=$(npm_package @deno/linux-x64-glibc@2.9.6)
    DENO_NO_UPDATE_CHECK=1 "$folder/deno" run --allow-all --no-lock "${vitest[@]}"
    ;;
  arm64)
    SHMSYNC_TEST_NODE=$(arm64_node)
    SHMSYNC_TEST_NODE=$SHMSYNC_TEST_NODE SHMSYNC_TEST_HOST_NODE=$(command -v node) node "${vitest[@]}"
    ;;
  windows)
    use_wine
    # Node 24 does not start under Wine 8.
    prefix=$(CONDA_OVERRIDE_WIN=10 conda_env node22-win --platform win-64 nodejs=22)
    modules=$(windows_modules)
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$copy"
    cp -r dist prebuilds "$copy"
    cd "$copy"
    ln -s "$modules" node_modules
    # Node under Wine can write to a file, but not to a pipe from outside.
    touch log
    wine "$prefix/node.exe" "${vitest[@]}" </dev/null &>log &
    tail -n +1 -f --pid=$! log
    wait $!
    ;;
  *)
    echo "unknown runtime: $runtime" >&2
    exit 2
    ;;
esac
