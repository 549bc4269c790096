#!/bin/sh
# Builds release 1's Lambda functions from its commit into .tools, with its template,
# for the test that upgrades a stack. It needs a clone with its history.
set -eu
. "$(dirname "$0")/packages.inc"

commit=fa71743
folder="$tools/release1-functions"

[ "$(cat "$folder/installed" 2>/dev/null)" = "$commit" ] && exit 0
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
if ! git -C "$(dirname "$0")/../../../.." archive --output "$source/release.tar" "$commit"; then
	echo "Release 1 is built from commit $commit. In a shallow clone, run: git fetch --unshallow" >&2
	exit 1
fi
tar -x -f "$source/release.tar" -C "$source"
make --silent -C "$source" functions FUNCTIONS_DIR="$folder"
cp "$source/template.yaml" "$folder/"
echo "$commit" >"$folder/installed"
