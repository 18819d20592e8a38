#!/bin/sh
# The repeat stage: runs the next one COUNT times, or until the unit has its exit record.
# Usage: repeat.sh COUNT COMMAND...
set -u
trap : HUP INT QUIT TERM USR1 USR2 # the scheduler signals the tasks itself
count=$1
shift

export PACKJOB_REPEAT=0
while [ "$PACKJOB_REPEAT" -lt "$count" ] && [ ! -e exit.json ]; do
    "$@" || exit
    PACKJOB_REPEAT=$((PACKJOB_REPEAT + 1))
done
