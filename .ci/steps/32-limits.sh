source .ci/lib.sh

npx vitest run --config test/limits/vitest.config.mts
