#!/bin/sh
# Installs PgBouncer.
set -eu
. "$(dirname "$0")/packages.inc"

[ -x "$tools/pgbouncer/usr/sbin/pgbouncer" ] && exit 0
apt_install libc-ares2 libevent-2.1-7
apt_unpack pgbouncer pgbouncer
