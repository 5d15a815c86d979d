source .ci/lib.sh

node test/soak/main.mjs --seconds 20
