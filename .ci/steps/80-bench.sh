# Shows that the benchmarks run and that their counters come out right. It asserts no speed.
source .ci/lib.sh

brief=(--rounds 1 --window-ms 10)
bench() { node bench/dist/main.js "$@"; }

# Builds, and so type-checks, the harness.
npm --prefix bench start -- "${brief[@]}" --processes 4 --work 0.2+2 --cpus unpinned
bench interfaces "${brief[@]}" --against . --no-peers many-locks/timeout lock-all/async-signal
bench locks "${brief[@]}" threads/2/ async/processes hog/processes/blocking busy-loop/mutex cond/ \
  profile/contended/rate cli/run start-up/ once/
bench channel "${brief[@]}" threads/bytes-64 round-trip
bench map "${brief[@]}" get-object/1000-skewed/1/lmdb

if out=$(bench --lock no-lock --processes 4 --work 100+0 --form bare --cpus pinned) ||
  [[ $out != *'the counter is'* ]]; then
  echo 'The counter check did not catch contenders that took no lock.' >&2
  exit 1
fi

npm run bench:native -- "${brief[@]}" \
  mutex/work/ mutex/processes/ rwmutex/write-1-in-10/ waitgroup/{add-done,wait}/
