#!/bin/sh
# Copies layers from the store to the staging folder, unless they are there.
# Usage: stage.sh BLOBS_FOLDER STAGING_FOLDER, with the layers' hashes on stdin
set -eu
mkdir -p -- "$2"
draft=$2/.draft.$(uname -n).$$
trap 'rm -f -- "$draft"' EXIT

while read -r sha256; do
    [ "$(stat -c %s -- "$2/$sha256" 2>/dev/null)" != "$(stat -c %s -- "$1/$sha256")" ] || continue
    # A pool's cache never asks for a file twice, so none may be seen before it is whole.
    cp -- "$1/$sha256" "$draft"
    mv -f -- "$draft" "$2/$sha256"
done
