#!/bin/sh
# Submits a sweep's arrays in order, and prints each one's id. Stops at the first that is refused.
# Usage: arrays.sh SBATCH..., with a line for each array in submitted/arrays, and in a step
# also in submitted/conditions
set -eu
mkdir -p slurm
number=0
conditions=submitted/conditions
[ -e $conditions ] || conditions=/dev/null
while read -r _ _ script offset after indexes; do
    eval "earlier=\${id_$after-}"
    read -r needed <&3 || :
    condition=$needed${needed:+${earlier:+,}}${earlier:+afterany:$earlier}
    output=$("$@" ${indexes:+"--array=$indexes"} ${condition:+"--dependency=$condition"} \
        ${needed:+--kill-on-invalid-dep=yes} "$script" "$offset" </dev/null)
    id=$(printf '%s\n' "$output" |
        sed -n 's/.*Submitted batch job \([0-9]*\).*/\1/p; s/^\([0-9][0-9]*\)\(;.*\)\{0,1\}$/\1/p' |
        tail -n 1)
    [ -n "$id" ] || { printf '%s\n' "$output" >&2 && exit 1; }
    cluster=$(printf '%s\n' "$output" | sed -n "s/.*job $id on cluster //p; s/^$id;//p")
    echo "$id${cluster:+;$cluster}"
    # The next array also waits for earlier ones, or cancelling one would let it start early.
    eval "id_$((number += 1))=$(echo "$id${earlier:+:$earlier}" | cut -d : -f -50)"
done <submitted/arrays 3<$conditions
