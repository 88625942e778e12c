# shellcheck shell=bash
# Sourced by the project's scripts: finds the checkout and installs what they need on Debian 12.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}")
export CARGO_TARGET_DIR=$TARGET
PATH=$PATH:/usr/sbin:/sbin
export PYTHONDONTWRITEBYTECODE=1

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Installs the Debian packages that are missing, and starts none of their services.
need_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || die "run first: sudo apt-get install --no-install-recommends ${missing[*]}"
  (
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
      trap 'rm /usr/sbin/policy-rc.d' EXIT
      printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
  ) >&2
}

need_wordpress() {
  need_packages wordpress wordpress-theme-twentytwentyone mariadb-server-core mariadb-client-core \
    apache2-bin libapache2-mod-php php-cli php-mysql php-gd php-xml php-mbstring media-types curl
}

# Puts a virtual environment with requirements.txt first on PATH.
need_python() {
  local venv=$TARGET/venv wanted=$ROOT/.ci/requirements.txt
  if ! cmp -s "$wanted" "$venv/requirements.txt"; then
    need_packages python3-venv
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement "$wanted"
    cp "$wanted" "$venv/requirements.txt"
  fi
  PATH=$venv/bin:$PATH
}

# Makes CANONRY the binary's absolute path. Unless it is set, builds one with the given Cargo profile.
need_canonry() {
  if [[ -z ${CANONRY:-} ]]; then
    cargo build --locked --manifest-path "$ROOT/Cargo.toml" --profile "$1"
    CANONRY=$TARGET/${1/#dev/debug}/canonry
  fi
  [[ -f $CANONRY && -x $CANONRY ]] || die "CANONRY=$CANONRY is not a program"
  CANONRY=$(realpath "$CANONRY")
  export CANONRY
}
