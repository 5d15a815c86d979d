#!/bin/bash
# Takes the figures of docs/guide/performance.md, saves them in a folder, and puts them on the page.
#
#   bash bench/figures.sh FOLDER [PART...]
#
# Build the package first, and have redis-server on the PATH. All the parts take about 12 minutes.
set -euo pipefail

folder=$(realpath -m "${1:?Give a folder for the results.}")
shift
cd "$(dirname "$0")/.."
mkdir -p "$folder"

bench() {
  node bench/dist/main.js "$@" --rounds "${ROUNDS:-5}" --json "$folder/$part.json"
}

take() {
  case $part in
    calls)
      bench interfaces '^(mutex|rwmutex-read|semaphore-1|one-key)/(bare|with|async|with-async)/' ;;
    peers)
      bench locks 'region/bare-vs-(atomics|file)' ^processes/16/ ^threads/4/ \
        '^async/(tasks-64|threads|processes)' 'lock-all/(async|busy)' ;;
    # A crowd needs long windows, for each of its processes to have several turns on a core.
    blocking) ROUNDS=3 bench service --cpus unpinned --work 0+0,0.2+2,5+5 --form bare -w 500 ;;
    async) ROUNDS=3 bench service --cpus unpinned --work 0+0,0.2+2,5+5 --form with-async -w 500 ;;
    fairness)
      ROUNDS=3 bench service --cpus unpinned --work 100+100 --form bare --processes 16 -w 1000 ;;
    waits) bench locks ^hog/processes ^hog/threads busy-loop/mutex ^overload/ ^kill/ ;;
    footprint) bench locks ^start-up/ cli/run empty-region ^waiting/ ;;
    messages) bench channel '/(json-100|text-4096|bytes-65536|rich-64)/async' round-trip/async ;;
    # In a short window, `load` would still be filling its cache.
    map) bench map -w 400 '/(load-object|get-object|set-object|increment-number)/100000-skewed/1/' \
      '/(get-object|increment-number)/100000-skewed/16/' ;;
    express) (cd examples/service && npm ci --ignore-scripts >&2 && node compare.mjs) ;;
    native)
      make -sC bench native >&2 &&
        bench native '^(mutex/(uncontended|contended|work|no-spin)|rwmutex/uncontended)/core' ;;
    *) echo "There is no part called $part." >&2 && return 2 ;;
  esac
}

(($#)) || set -- calls peers blocking async fairness waits footprint messages map express native
make -sC bench harness
failed=()
for part; do
  # The page takes a part's figures only if its .txt is there.
  rm -f "$folder/$part.txt"
  if output=$(take); then tee "$folder/$part.txt" <<<"$output"; else echo "$output" && failed+=("$part"); fi
done
node bench/dist/main.js page "$folder"
npx prettier --log-level warn --write docs/guide/performance.md
((${#failed[@]} == 0)) || { echo "These parts failed: ${failed[*]}" >&2 && exit 1; }
