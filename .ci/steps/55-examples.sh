# Type-checks the examples and runs their tests, with a throwaway PostgreSQL on a private socket.
# The tests start their own Redis and PM2.
# Arguments go to Vitest.
source .ci/lib.sh
apt_install postgresql
redis=$(conda_env redis redis-server)

for example in piscina postgres service; do
  npm --prefix "examples/$example" ci --ignore-scripts
done
npx tsc -p test/examples

bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
folder=$(mktemp -d)
chown postgres "$folder"
# The server refuses to run as root.
as_postgres() { (cd "$folder" && runuser -u postgres -- "$bin/$1" -D "$folder/data" "${@:2}"); }
clean_up() {
  [[ ! -e $folder/data/postmaster.pid ]] || as_postgres pg_ctl -s -m immediate stop
  rm -rf "$folder"
}
trap clean_up EXIT

as_postgres initdb --auth=trust --no-sync --no-locale -E UTF8 >/dev/null
as_postgres pg_ctl -s -l "$folder/log" -o "-F -p 5432 -h '' -k '$folder'" start

PATH=$PATH:$redis/bin SHMSYNC_TEST_PGHOST=$folder npx vitest run --config test/examples/vitest.config.mts "$@"
