#!/bin/sh
# Runs a submit command with only some variables: the scheduler stores them, even secret ones.
# Slurm's --export=NONE would have the node start a login shell, which can fail and hold the job.
# Usage: submit.sh ANSWER_FILE PATTERNS COMMAND...
set -fu
packjob_answer=$1 packjob_kept=$2
shift 2

for packjob_name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
    for packjob_pattern in $packjob_kept; do
        # shellcheck disable=SC2254 # it is a pattern
        case $packjob_name in $packjob_pattern) continue 2 ;; esac
    done
    command unset "$packjob_name" 2>/dev/null # some are read-only
done
"$@" >"$packjob_answer"
