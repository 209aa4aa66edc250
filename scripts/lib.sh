# Set-up shared by the scripts in this folder. Sourced, never run.
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv

say() { printf '%s\n' "$*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

install_packages() {
  [ $# -gt 0 ] || return 0
  have apt-get || die "Install these with your system's package manager, then try again: $*"
  local as_root=()
  if [ "$(id -u)" != 0 ]; then
    have sudo || die "Ask an administrator to run: apt-get install $*"
    as_root=(sudo)
  fi
  say "Installing from the system's packages: $*"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2
}

find_python() {
  local name
  for name in python3 python3.13 python3.12 python3.11; do
    if "$name" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  return 1
}

# Takes the arguments meant for `shiftboss serve`: without a sandbox, bubblewrap is not needed.
ensure_system() {
  local missing=()
  have git || missing+=(git ca-certificates)
  have ssh || missing+=(openssh-client)
  if [ "$(uname)" = Linux ] && [[ " $* " != *" --unsafe-no-sandbox "* ]]; then
    have bwrap || missing+=(bubblewrap)
  fi
  [ -x "$VENV/bin/pip" ] || find_python >/dev/null || missing+=(python3 python3-venv)
  install_packages ${missing[@]+"${missing[@]}"}
}

# Installs a requirements file into .venv, unless that very file is installed already.
ensure_requirements() {
  local file=$1 stamp=$VENV/.installed-$1 wanted python
  wanted="$ROOT $(cat "$ROOT/$file" "$ROOT/pyproject.toml" | cksum)"
  [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
  if [ ! -x "$VENV/bin/pip" ]; then
    python=$(find_python) || die "Shiftboss needs Python 3.11 or newer, with its venv module."
    "$python" -m venv "$VENV"
  fi
  say "Installing $file into .venv (once; about a minute)"
  "$VENV/bin/python" -m pip install -qq --no-deps -r "$ROOT/$file" -e "$ROOT" >&2
  # Like pip for the packages above: every process would otherwise compile these at each start.
  "$VENV/bin/python" -m compileall -q -x /sample/ "$ROOT"/{agents,billing,controlplane,runs}
  echo "$wanted" >"$stamp"
}
