source .ci/lib.sh
apt_install clang libclang-rt-14-dev doctest-dev

test/native/run.sh thread
test/native/run.sh address
