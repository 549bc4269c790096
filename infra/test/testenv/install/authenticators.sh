#!/bin/sh
# Installs oathtool and zbarimg, which stand in for a phone's app and camera.
set -eu
. "$(dirname "$0")/packages.inc"

command -v oathtool >/dev/null && command -v zbarimg >/dev/null && exit 0
apt_install oathtool zbar-tools
