#!/bin/sh
# A job's outermost stage: counts its starts, and exits with the code that has LSF requeue it.
# Usage: start.sh RUN_SECONDS STOP_SECONDS COMMAND..., where RUN_SECONDS is 0 for no limit, and
# STOP_SECONDS is the time from SIGTERM to SIGKILL.
set -u
run_s=$1 stop_s=$2 is_stopped=no
shift 2
trap 'was_signalled=yes is_stopped=yes' INT TERM # LSF signals the tasks itself
trap 'was_signalled=yes' HUP QUIT USR1 USR2

# LSF does not count them. A job that `packjob retry` submits has another id, and starts from 0.
echo "$LSB_JOBID" >>.starts
export PACKJOB_RESTARTS=$(($(grep -cx "$LSB_JOBID" .starts) - 1))
[ "$run_s" = 0 ] || export PACKJOB_STOP_TIME=$(($(date +%s) + run_s))
# shellcheck source=/dev/null
. submitted/resume.sh

"$@" &
was_signalled=yes
while [ "$was_signalled" = yes ] && [ "$is_stopped" = no ]; do
    was_signalled=no
    wait $!
    code=$?
done
[ "$is_stopped" = yes ] || exit "$code"

# No SIGKILL follows `bkill -s TERM`, and a job that was stopped is not to ask for another start.
while kill -0 $! 2>/dev/null; do
    [ $((stop_s -= 1)) -ge 0 ] || kill -s KILL 0
    sleep 1
done
exit 143
