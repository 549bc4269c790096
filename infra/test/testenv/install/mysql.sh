#!/bin/sh
# Installs MySQL and its client.
set -eu
. "$(dirname "$0")/packages.inc"

conda_install mysql mysql-server=8.4 mysql-client=8.4
