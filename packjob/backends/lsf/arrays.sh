#!/bin/sh
# Submits a batch's arrays in order, and prints each one's id. Stops at the first that is refused.
# bsub reads #BSUB lines only from a script on its stdin, which cannot take arguments. So the
# offset is written into the script.
# Usage: arrays.sh BSUB..., with a line for each array in submitted/arrays, and in a step also
# in submitted/conditions
set -eu
mkdir -p lsf
number=0
conditions=submitted/conditions
[ -e $conditions ] || conditions=/dev/null
while read -r _ _ script offset after indexes; do
    eval "earlier=\${ended_$after-}"
    read -r needed <&3 || :
    condition=$needed${needed:+${earlier:+ && }}$earlier
    # With -ti, LSF ends a job whose condition can no longer hold.
    output=$(sed "s/^offset=0\$/offset=$offset/" "$script" |
        "$@" ${indexes:+-J "$indexes"} ${condition:+-w "$condition"} ${needed:+-ti} 2>&1) || code=$?
    id=$(printf '%s\n' "$output" | sed -n 's/.*Job <\([0-9]*\)> is submitted.*/\1/p' | tail -n 1)
    [ -n "$id" ] || { printf '%s\n' "$output" >&2 && exit "${code-1}"; }
    echo "$id"
    # The next array also waits for earlier ones, or cancelling one would let it start early.
    ended=$(echo "ended($id)${earlier:+ && $earlier}" | cut -d ' ' -f -99)
    eval "ended_$((number += 1))='$ended'"
done <submitted/arrays 3<$conditions
