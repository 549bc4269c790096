#!/bin/sh
# Installs the SAM CLI in a virtual environment under .tools.
set -eu
. "$(dirname "$0")/packages.inc"

# Compiling every module ahead of time would take longer than the download.
pip_install sam --no-compile aws-sam-cli==1.170.0
