source .ci/lib.sh

npx vitest run --config test/upgrade/vitest.config.mts
