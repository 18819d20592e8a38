#!/bin/sh
# Runs a scheduler's command without the user's variables that would change which jobs it sees.
# Usage: without.sh PATTERNS COMMAND...
set -fu
packjob_dropped=$1
shift

for packjob_name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
    for packjob_pattern in $packjob_dropped; do
        # shellcheck disable=SC2254 # it is a pattern
        case $packjob_name in $packjob_pattern) unset "$packjob_name" ;; esac
    done
done
exec "$@"
