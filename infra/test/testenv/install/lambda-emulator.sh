#!/bin/sh
# Builds AWS's Lambda runtime interface emulator, which runs a function's
# bootstrap without Docker, into .tools.
set -eu
. "$(dirname "$0")/packages.inc"

package="github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d"
folder="$tools/lambda-emulator"

[ "$(cat "$folder/installed" 2>/dev/null)" = "$package" ] && exit 0
GOBIN="$folder/bin" go install "$package"
echo "$package" >"$folder/installed"
