#!/usr/bin/env bash
# Installs the native peers that are missing, and prints the path of the go command.
source "$(dirname "$0")/../../.ci/lib.sh"

if ! pkg-config --exists absl_synchronization || ! c++ -E -x c++ -include nsync.h /dev/null >/dev/null; then
  apt_install pkg-config libabsl-dev libnsync-dev
fi >&2
command -v go || echo "$(conda_env go-nocgo go-nocgo)/bin/go"
