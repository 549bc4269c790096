#!/bin/sh
# Installs the SAM CLI in a virtual environment under .tools.
set -eu
. "$(dirname "$0")/packages.inc"

pip_install sam aws-sam-cli==1.170.0
