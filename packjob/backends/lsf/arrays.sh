#!/bin/sh
# Submits a batch's arrays in order, and prints each one's id. Stops at the first that is refused.
# bsub reads #BSUB lines only from a script on its stdin, which cannot take arguments. So the
# offset is written into the script.
# Usage: arrays.sh BSUB..., with a line for each array in submitted/arrays
set -eu
mkdir -p lsf
number=0
while read -r _ _ script offset after indexes; do
    eval "earlier=\${ended_$after-}"
    output=$(sed "s/^offset=0\$/offset=$offset/" "$script" |
        "$@" ${indexes:+-J "$indexes"} ${earlier:+-w "$earlier"} 2>&1) || code=$?
    id=$(printf '%s\n' "$output" | sed -n 's/.*Job <\([0-9]*\)> is submitted.*/\1/p' | tail -n 1)
    [ -n "$id" ] || { printf '%s\n' "$output" >&2 && exit "${code-1}"; }
    echo "$id"
    # The next array also waits for earlier ones, or cancelling one would let it start early.
    ended=$(echo "ended($id)${earlier:+ && $earlier}" | cut -d ' ' -f -99)
    eval "ended_$((number += 1))='$ended'"
done <submitted/arrays
