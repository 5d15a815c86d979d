# Shows that the benchmarks run and that their counters come out right. It asserts no speed.
source .ci/lib.sh

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
brief=(--rounds 1 --window-ms 10)

# Builds, and so type-checks, the harness.
npm --prefix bench start -- "${brief[@]}" --json "$out/targets.json" \
  processes/2/ threads/2/ async/{tasks-64,processes} hog/processes/blocking cond/ \
  channel/{threads/bytes-64,round-trip} profile/contended/rate cli/run start-up/ once/

bench() { node bench/dist/main.js "$@"; }
bench matrix "${brief[@]}" --json "$out/matrix.json" \
  --subject semaphore,many-locks --form timeout,async-signal --contenders 2 --inside 1000

if bench matrix --json "$out/no-lock.json" --subject no-lock --contenders 4 --inside 100000 \
  >"$out/no-lock.txt" || ! grep -q 'the counter is' "$out/no-lock.txt"; then
  echo 'The counter check did not catch contenders that took no lock.' >&2
  exit 1
fi

npm run bench:native -- "${brief[@]}" --json "$out/native.json" \
  mutex/work/ processes/2/ rwmutex/write-1-in-10/ waitgroup/{add-done,wait}/

bench report "$out"/{targets,matrix,native}.json --out "$out"
test -s "$out/targets.md" -a -s "$out/native-ratios.svg" -a -s "$out/matrix-rates.svg"
