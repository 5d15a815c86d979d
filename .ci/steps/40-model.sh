source .ci/lib.sh
apt_install spin

# The searches of an RWMutex with three threads take as long as all the rest.
[[ ${THOROUGH-} ]] || export EXCEPT='^ok rw_mutex OVERLAP=0'
bash test/model/check.sh
