# Packs the tarball with its binaries in it, and installs it as users do.
source test/platforms/tools.sh

actionlint=$(conda_env actionlint actionlint)
"$actionlint/bin/actionlint" .github/workflows/*.yml
once "$RUN/prebuilds" build_prebuilds
# These tests are of how it is built from source, and optimising would take most of their time.
CXXFLAGS=-O0 npm run test:package
