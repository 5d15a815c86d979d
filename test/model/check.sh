#!/usr/bin/env bash
# Runs the searches of searches.txt, or those whose line contains the argument.
#   [EXCEPT=REGEXP] check.sh [TEXT]
#   check.sh --one EXPECTED MODEL [NAME=VALUE...]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if [[ ${1-} != --one ]]; then
  grep -v -e '^#' -e "${EXCEPT:-^#}" "$here/searches.txt" | grep . | grep -F -- "${1-}" |
    xargs -L 1 -P "${JOBS:-2}" bash "$here/check.sh" --one
  exit
fi

expected=$2 model=$3
shift 3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$here"/*.pml "$work"
cd "$work"

# Every step touches shared state, so partial-order reduction has nothing to gain.
build=(-O1 -DSAFETY) search=()
case $expected in
  ok) ;;
  terminates) build=(-O1 -DNP) search=(-l) ;;
  *) build=(-O0 -DSAFETY) ;;
esac
spin "${@/#/-D}" -a "$model.pml" >&2
cc -w "${build[@]}" -DNOREDUCE -DNOFAIR -DMEMLIM=4096 -o pan pan.c
./pan -n -m200000 -w24 "${search[@]}" >log || true

# Spin counts no error when it runs out of memory or depth.
if grep -q 'assertion violated' log; then
  found=$(sed -n 's/.*assertion violated \([a-z_]*\).*/\1/p' log)
elif grep -q 'errors: 0' log && ! grep -Eq 'too small|not completed|MEMLIM|out of memory' log; then
  found=$([[ $expected == terminates ]] && echo terminates || echo ok)
else
  found=error
fi

states=$(awk '/states, stored/ { print $1 }' log)
printf '%-23s %10s states %4d s  %s\n' "$found" "$states" "$SECONDS" "$model $*"
[[ $found != "$expected" ]] || exit 0

echo "FAILED: expected $expected from $model $*" >&2
cat log >&2
if [[ -e $model.pml.trail ]]; then
  echo 'The changes to shared state that lead there; at[N] is the next step of thread N:' >&2
  spin "${@/#/-D}" -t -p -g -B "$model.pml" |
    awk '/START OF CYCLE/ || (/^\t\t/ && $2 == "=" && last[$1] != $3) { print; last[$1] = $3 }' >&2
fi
exit 1
