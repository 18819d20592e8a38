#!/bin/sh
# Copies layers or a SIF to the staging folder, unless they are there.
# Usage: stage.sh STAGING_FOLDER, with lines of NAME SOURCE on stdin
set -eu
mkdir -p -- "$1"
draft=$1/.draft.$(uname -n).$$
trap 'rm -f -- "$draft"' EXIT

while read -r name source; do
    [ "$(stat -c %s -- "$1/$name" 2>/dev/null)" != "$(stat -L -c %s -- "$source")" ] || continue
    # A pool's cache never asks for a file twice, so none may be seen before it is whole.
    cp -- "$source" "$draft"
    mv -f -- "$draft" "$1/$name"
done
