# Shared by the steps: installing what they need, as on a new machine.
set -euo pipefail

CACHE="${XDG_CACHE_HOME:-$HOME/.cache}/shmsync-ci"
mkdir -p "$CACHE"

# apt_install PACKAGE...
apt_install() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq \
    --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_env NAME SPEC...: prints the prefix of a cached conda-forge environment.
conda_env() {
  local prefix="$CACHE/$1"
  shift
  if [[ ! -e $prefix/.complete ]]; then
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "$@" >&2 || return
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}
