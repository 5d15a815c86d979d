source .ci/lib.sh
apt_install clang libclang-rt-14-dev

test/fuzz/run.sh 10 -verbosity=0
