#!/bin/sh
# Installs Valkey and its client.
set -eu
. "$(dirname "$0")/packages.inc"

conda_install valkey valkey-server=9
