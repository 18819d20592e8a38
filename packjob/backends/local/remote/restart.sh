#!/bin/sh
# A job's outermost stage: starts it again for as long as the agent's exit code asks for that.
# Usage: restart.sh COMMAND...
set -u
is_stopped=no
trap 'is_stopped=yes' INT TERM # the signal goes to the whole process group
trap : HUP QUIT USR1 USR2

export PACKJOB_RESTARTS=0
while :; do
    # shellcheck source=/dev/null
    . submitted/resume.sh
    "$@"
    code=$?
    case $is_stopped$code in no85 | no86) ;; *) exit "$code" ;; esac
    PACKJOB_RESTARTS=$((PACKJOB_RESTARTS + 1))
done
