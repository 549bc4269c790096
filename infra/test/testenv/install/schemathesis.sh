#!/bin/sh
# Installs Schemathesis, which holds the API to its OpenAPI document, in a virtual
# environment under .tools.
set -eu
. "$(dirname "$0")/packages.inc"

pip_install schemathesis schemathesis==4.32.5
