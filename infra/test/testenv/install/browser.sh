#!/bin/sh
# Installs Chromium's headless shell, which is the browser without its desktop
# parts, unless a Chromium is there.
set -eu
. "$(dirname "$0")/packages.inc"

for name in chromium-headless-shell chromium chromium-browser google-chrome; do
	command -v "$name" >/dev/null && exit 0
done
apt_install chromium-headless-shell fonts-dejavu-core
