source .ci/lib.sh

npm --prefix test/runners ci --ignore-scripts
npm --prefix test/runners test
