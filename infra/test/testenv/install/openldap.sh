#!/bin/sh
# Installs OpenLDAP's server and clients.
set -eu
. "$(dirname "$0")/packages.inc"

[ -x "$tools/openldap/usr/sbin/slapd" ] && command -v ldapwhoami >/dev/null && exit 0
apt_install ldap-utils libargon2-1 libltdl7 libwrap0
apt_unpack openldap slapd
