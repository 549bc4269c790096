#!/bin/sh
# Installs the PostgreSQL server's programs, unless they are there. Tests start
# their own servers, so the package is kept from starting one.
set -eu
. "$(dirname "$0")/packages.inc"

for initdb in /usr/lib/postgresql/*/bin/initdb "$(command -v initdb || true)"; do
	[ -x "$initdb" ] && exit 0
done
need apt-get "PostgreSQL: install version 14 or later, and put its initdb on PATH."
# The package makes and starts a cluster unless this says otherwise.
as_root mkdir -p /etc/postgresql-common/createcluster.d
echo 'create_main_cluster = false' | as_root tee /etc/postgresql-common/createcluster.d/lockstep.conf >/dev/null
trap 'as_root rm /etc/postgresql-common/createcluster.d/lockstep.conf' EXIT
apt_install postgresql
