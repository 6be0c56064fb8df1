#!/usr/bin/env bash
# Installs, upgrades or removes the edge-intox service. See docs/deployment.md.
#
#   install.sh                from this checkout, with its dependencies from the network
#   install.sh --wheels DIR   offline, from a folder of wheels
#   install.sh --remove       all but the profiles, the configuration and their user
set -euo pipefail
umask 022
# After a plain su, these are not on the path.
PATH=$PATH:/usr/sbin:/sbin

here=$(cd "$(dirname "$0")" && pwd)
home=/opt/edge-intox
unit=/etc/systemd/system/edge-intox.service
rules=/etc/udev/rules.d/60-edge-intox.rules
config=/etc/edge-intox/config.yaml
program=/usr/local/bin/edge-intox
python=${PYTHON:-python3.14}
# A release that starts, but dies within this long, has failed too.
settle_s=8

fail() {
  echo "error: $*" >&2
  exit 2
}

# Besides coreutils. Each is given with the Debian package that has it.
check_programs() {
  local each missing=()
  for each in find:findutils flock:util-linux getconf:libc-bin getent:libc-bin grep:grep \
    groupadd:passwd journalctl:systemd /sbin/ldconfig:libc-bin runuser:util-linux \
    systemctl:systemd useradd:passwd usermod:passwd; do
    command -v "${each%:*}" >/dev/null || missing+=("${each%:*} (${each#*:})")
  done
  ((${#missing[@]} == 0)) || fail "these programs are missing: ${missing[*]}. Install them first."
}

check_system() {
  [[ $(getconf LONG_BIT) == 64 ]] || fail "ONNX Runtime needs a 64-bit system. Install one."
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))' ||
    fail "$python is missing or older than 3.14. Install Python 3.14, or set PYTHON to its path."
  local missing=()
  "$python" -c 'import ensurepip' 2>/dev/null || missing+=(python3.14-venv)
  grep -q libportaudio <(/sbin/ldconfig -p) || missing+=(libportaudio2)
  command -v aplay >/dev/null || missing+=(alsa-utils)
  command -v modprobe >/dev/null || missing+=(kmod)
  ((${#missing[@]})) || return 0
  if [[ -n $wheels ]] || ! command -v apt-get >/dev/null; then
    fail "these packages are missing: ${missing[*]}. Install them first."
  fi
  apt-get update -qq
  apt-get install -qq --no-install-recommends "${missing[@]}"
}

prepare_system() {
  # The unit does not start unless both exist.
  getent group audio >/dev/null || groupadd --system audio
  getent group gpio >/dev/null || groupadd --system gpio
  getent passwd edge-intox >/dev/null ||
    useradd --system --user-group --home-dir /var/lib/edge-intox --shell /sbin/nologin edge-intox
  install -d -m 700 -o edge-intox -g edge-intox /var/lib/edge-intox /var/lib/edge-intox/profiles
  [[ -e $config ]] || install -D -m 644 "$here/config.yaml" "$config"
  install -D -m 644 /dev/stdin "$rules" <<<'SUBSYSTEM=="gpio", KERNEL=="gpiochip*", GROUP="gpio", MODE="0660"'
  # A container has no udev.
  { udevadm control --reload && udevadm trigger --subsystem-match=gpio; } 2>/dev/null || true
}

# Beside the running release, which it does not touch.
build() {
  chmod 755 "$new"
  "$python" -m venv "$new"
  local source=("${here%/*}[mqtt,gpio]")
  [[ -z $wheels ]] || source=(--no-index --find-links "$wheels" "edge-intox[mqtt,gpio]")
  "$new/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir "${source[@]}"
  cp "$here/edge-intox.service" "$new"
  (cd / && runuser -u edge-intox -- "$new/bin/python" -c "
import sys, pathlib, edge_intox.config
try:
    edge_intox.Model.load(edge_intox.config.load_config(pathlib.Path('$config')).model)
except edge_intox.EdgeIntoxError as error:
    sys.exit(f'error: {error}')")
}

# The link changes in one step, after all that it leads to is on the card.
activate() {
  install -m 644 "$1/edge-intox.service" "$unit.new" && sync &&
    mv "$unit.new" "$unit" &&
    ln -sfn "$1" "$home/next" && mv -T "$home/next" "$home/current" && sync &&
    systemctl daemon-reload && systemctl restart edge-intox
}

stays_up() {
  local first
  first=$(systemctl show --property MainPID --value edge-intox)
  sleep $settle_s
  [[ $first != 0 && $first == $(systemctl show --property MainPID --value edge-intox) ]]
}

undo() {
  set +e
  if [[ $(readlink "$home/current") == "$new" ]]; then
    journalctl --unit edge-intox --lines 10 --no-pager --output cat >&2
    if [[ -n $old ]]; then activate "$old"; else remove; fi
  fi
  rm -rf "$new"
  fail "the installation failed, for the reason above.${old:+ The release before it is kept.}"
}

install_release() {
  check_system
  prepare_system
  old=$(readlink "$home/current" || true)
  mkdir -p "$home/releases"
  new=$(mktemp -d "$home/releases/XXXXXX")
  trap undo EXIT
  build
  activate "$new"
  stays_up
  trap - EXIT
  systemctl enable --quiet edge-intox
  ln -sfn "$home/current/bin/edge-intox" "$program"
  find "$home/releases" -mindepth 1 -maxdepth 1 ! -path "$new" -exec rm -rf {} +
  sync
  echo "edge-intox is running. Next: edge-intox doctor"
  if [[ ${SUDO_USER:-root} != root && -z $old ]]; then
    usermod --append --groups edge-intox "$SUDO_USER"
    echo "$SUDO_USER may now control it and its profiles. Log in again first."
  fi
}

remove() {
  [[ ! -e $unit ]] || systemctl disable --now --quiet edge-intox
  rm -rf "$home" /run/edge-intox "$unit" "$rules" "$program"
  systemctl daemon-reload
}

wheels=
case "$#:${1:-}" in
  0: | 1:--remove) ;;
  2:--wheels) wheels=$(cd "$2" && pwd) || fail "\"$2\" is not a folder of wheels." ;;
  *) fail "usage: install.sh [--wheels DIR | --remove]" ;;
esac
((EUID == 0)) || fail "this needs root. Run it with sudo."
[[ -d /run/systemd/system ]] || fail "systemd is not running here. Run edge-intox daemon by hand."
check_programs
exec {lock}</etc/systemd/system
flock --nonblock "$lock" || fail "another installation is under way. Wait for it."

if [[ ${1:-} == --remove ]]; then
  remove
  echo "Removed. The drivers' voices are still in /var/lib/edge-intox, the settings in $config."
else
  install_release
fi
