# Packs the tarball with its binaries in it, and installs it as users do.
source test/platforms/tools.sh

actionlint=$(conda_env actionlint actionlint)
"$actionlint/bin/actionlint" .github/workflows/*.yml
once "$RUN/prebuilds" build_prebuilds
npm run test:package
