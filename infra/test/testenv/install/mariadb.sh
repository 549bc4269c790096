#!/bin/sh
# Installs MariaDB, its client and its authentication plugins.
set -eu
. "$(dirname "$0")/packages.inc"

[ -f "$tools/mariadb/usr/lib/mysql/plugin/auth_ed25519.so" ] && [ -x /usr/sbin/mariadbd ] && exit 0
apt_install mariadb-server-core mariadb-client-core
apt_unpack mariadb mariadb-server
