#!/usr/bin/env bash
# Runs Vitest on a prebuilt binary in another runtime, from Debian x64.
#   test/platforms/run.sh node|bun|deno|arm64|windows [VITEST ARGUMENT...]
cd "$(dirname "$0")/../.."
source test/platforms/tools.sh

runtime=$1
shift
vitest=(node_modules/vitest/vitest.mjs run --config test/platforms/vitest.config.mts "$@")
export SHMSYNC_TEST_RUNTIME=$runtime

# The tests run in a copy without build/, because a binary there wins over the prebuilt ones.
modules=$PWD/node_modules
[[ $runtime != windows ]] || modules=$(windows_modules)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$copy"
cp -r dist prebuilds "$copy"
ln -s "$modules" "$copy/node_modules"
chmod go+rx "$copy" # some tests run as another user
cd "$copy"

case $runtime in
  node)
    node "${vitest[@]}"
    ;;
  bun)
    folder=$(bun_package)
    "$folder/bin/bun" --bun "${vitest[@]}"
    ;;
  deno)
    folder=$(deno_package)
    DENO_NO_UPDATE_CHECK=1 "$folder/deno" run --allow-all --no-lock "${vitest[@]}"
    ;;
  arm64)
    SHMSYNC_TEST_NODE=$(arm64_node)
    SHMSYNC_TEST_NODE=$SHMSYNC_TEST_NODE SHMSYNC_TEST_HOST_NODE=$(command -v node) node "${vitest[@]}"
    ;;
  windows)
    use_wine
    folder=$(windows_node_package)
    # Node under Wine can write to a file, but not to a pipe from outside.
    touch log
    wine64 "$folder/bin/node.exe" "${vitest[@]}" </dev/null &>log &
    tail -n +1 -f --pid=$! log
    wait $!
    ;;
  *)
    echo "unknown runtime: $runtime" >&2
    exit 2
    ;;
esac
