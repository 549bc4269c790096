#!/bin/sh
# Builds release 1 from its commit into .tools, for the tests that run it beside
# this release. It needs a clone with its history.
set -eu
. "$(dirname "$0")/packages.inc"

commit=fa71743
folder="$tools/release1"

[ "$(cat "$folder/installed" 2>/dev/null)" = "$commit" ] && exit 0
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
if ! git -C "$(dirname "$0")/../../../.." archive --output "$source/release.tar" "$commit"; then
	echo "Release 1 is built from commit $commit. In a shallow clone, run: git fetch --unshallow" >&2
	exit 1
fi
tar -x -f "$source/release.tar" -C "$source"
CGO_ENABLED=0 go -C "$source" build -buildvcs=false -o "$folder/bin/lockstep-release1" ./infra/cmd/lockstep
echo "$commit" >"$folder/installed"
