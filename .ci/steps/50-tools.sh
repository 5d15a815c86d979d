# The profile in Go's own pprof, and the command in a real terminal.
source .ci/lib.sh
apt_install tmux
go=$(conda_env go-nocgo go-nocgo)

PATH="$go/bin:$PATH" npx vitest run --config test/tools/vitest.config.mts
