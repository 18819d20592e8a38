#!/bin/sh
# Goes before the repeat stage if the job has retries or a checkpoint: hands the agent what the
# last attempt left, and puts the job back in the queue when the agent asks for that.
# Usage: requeue.sh COMMAND...
set -u
trap : HUP INT QUIT TERM USR1 USR2 # Slurm signals the tasks itself

export PACKJOB_RESTARTS="${SLURM_RESTART_COUNT-0}" PACKJOB_MEMORY_MIB="${SLURM_MEM_PER_NODE-}"
# shellcheck source=/dev/null
. submitted/resume.sh

"$@"
code=$?

case $code in 85 | 86) ;; *) exit "$code" ;; esac
trap '' TERM # the requeue signals scontrol too
# The last job of an array has the id of the whole.
id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
# A job that Slurm is stopping is Slurm's to requeue: one that was cancelled would come back.
if [ "$(squeue --noheader --jobs="$id" --format=%T)" = RUNNING ] &&
    scontrol requeue "$id" && [ "$code" = 86 ]; then
    scontrol update JobId="$id" MinMemoryNode=$((2 * SLURM_MEM_PER_NODE))
fi
exit "$code"
