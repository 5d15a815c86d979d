source .ci/lib.sh

node test/kill-points/main.mjs
