source .ci/lib.sh
apt_install spin

bash test/model/check.sh
