#!/bin/sh
# Installs jq, which the manual's examples use.
set -eu
. "$(dirname "$0")/packages.inc"

command -v jq >/dev/null && exit 0
apt_install jq
