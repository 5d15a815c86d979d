# Shared by the steps: installing what they need, as on a new machine. Every function here can be
# called again at no cost, and by two processes at once.
set -euo pipefail

CACHE="${XDG_CACHE_HOME:-$HOME/.cache}/shmsync-ci"
mkdir -p "$CACHE"

# once MARK COMMAND...: runs the command unless it has succeeded before, which the file MARK records.
# A second caller waits for the first. The command's output goes to standard error.
once() {
  local mark=$1
  shift
  mkdir -p "$(dirname "$mark")"
  # In a shell of its own, since bash ignores `set -e` in a function whose caller tests its status.
  MARK=$mark CACHE=$CACHE flock --close "$mark.lock" bash -euo pipefail -c \
    "$(declare -f)"'; [[ -e $MARK ]] || { "$@" >&2; touch "$MARK"; }' once "$@"
}

# apt_install PACKAGE...
apt_install() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  DEBIAN_FRONTEND=noninteractive flock --close "$CACHE/apt.lock" sh -c 'apt-get update -qq &&
    apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "$@"' \
    apt "${missing[@]}" >/dev/null
}

# conda_env NAME SPEC...: prints the prefix of a cached conda-forge environment.
conda_env() {
  once "$CACHE/marks/$1" create_conda_env "$CACHE/$1" "${@:2}" && echo "$CACHE/$1"
}

create_conda_env() {
  rm -rf "$1"
  flock "$CACHE/conda.lock" micromamba create -q -y -c conda-forge -p "$@"
}

# npm_package SPEC: prints the folder of a cached package, unpacked without running its scripts.
npm_package() {
  once "$CACHE/marks/npm/$1" unpack_npm_package "$1" && echo "$CACHE/npm/$1"
}

unpack_npm_package() {
  mkdir -p "$CACHE/npm/$1"
  cd "$CACHE/npm/$1"
  tar xzf "$(npm pack --silent "$1")" --strip-components=1
  rm ./*.tgz
}
