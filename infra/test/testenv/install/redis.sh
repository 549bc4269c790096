#!/bin/sh
# Installs Redis and its client.
set -eu
. "$(dirname "$0")/packages.inc"

[ -x "$tools/bin/redis-server" ] && command -v redis-cli >/dev/null && exit 0
command -v redis-server >/dev/null && command -v redis-cli >/dev/null && exit 0
apt_install redis-tools
# Debian's redis-server package is a service and this link.
mkdir -p "$tools/bin"
ln -sf /usr/bin/redis-check-rdb "$tools/bin/redis-server"
