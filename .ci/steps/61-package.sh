# Needs the binaries that the step before has built.
source .ci/lib.sh

actionlint=$(conda_env actionlint actionlint)
"$actionlint/bin/actionlint" .github/workflows/*.yml
npm run test:package
