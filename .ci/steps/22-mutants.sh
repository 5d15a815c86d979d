source .ci/lib.sh

node test/mutants/main.mjs
