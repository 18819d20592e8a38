#!/bin/sh
# Submits a batch's arrays in order, and prints each one's id. Stops at the first that is refused.
# bsub reads #BSUB lines only from its input, where a script has no arguments: so the offset is
# written into it.
# Usage: arrays.sh BSUB..., with a line for each array in submitted/arrays
set -eu
mkdir -p lsf
number=0
while read -r _ _ script offset after indexes; do
    eval "earlier=\${ended_$after-}"
    answer=$(sed "s/^offset=0\$/offset=$offset/" "$script" |
        "$@" ${indexes:+-J "$indexes"} ${earlier:+-w "$earlier"} 2>&1) || code=$?
    id=$(printf '%s\n' "$answer" | sed -n 's/.*Job <\([0-9]*\)> is submitted.*/\1/p' | tail -n 1)
    [ -n "$id" ] || { printf '%s\n' "$answer" >&2 && exit "${code-1}"; }
    echo "$id"
    # The next waits for those further back too, or cancelling one would let it start early.
    ended=$(echo "ended($id)${earlier:+ && $earlier}" | cut -d ' ' -f -99)
    eval "ended_$((number += 1))='$ended'"
done <submitted/arrays
