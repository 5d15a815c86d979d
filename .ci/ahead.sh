# Does the slow work of later steps in the time that earlier ones leave idle. No step relies on this:
# each asks for what it needs, and waits if that is under way.
source test/platforms/tools.sh

once "$RUN/prebuilds" build_prebuilds &

apt_install clang-format clang libclang-rt-14-dev doctest-dev spin tmux postgresql
conda_env redis redis-server
conda_env go-nocgo go-nocgo
conda_env actionlint actionlint
use_qemu
for fetch in {bun,deno,arm64_node,windows_node}_package windows_modules use_wine; do $fetch; done
bash bench/native/install-peers.sh
wait
