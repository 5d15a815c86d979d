source .ci/lib.sh
apt_install clang-format

npm run typecheck
npm run lint
git ls-files -z '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror
