#!/bin/sh
# Runs before the repeat stage if the job has retries or a checkpoint. It gives the agent the last
# attempt's results, and requeues the job when the exit record asks for that.
# Usage: requeue.sh COMMAND...
set -u
trap : HUP INT QUIT TERM USR1 USR2 # Slurm signals the tasks itself

# A site may allow memory to be requested only by the CPU, or not at all.
if [ -n "${SLURM_MEM_PER_CPU-}" ]; then
    field=MinMemoryCPU asked=$SLURM_MEM_PER_CPU total=$((SLURM_MEM_PER_CPU * SLURM_CPUS_ON_NODE))
else
    field=MinMemoryNode asked=${SLURM_MEM_PER_NODE-} total=${SLURM_MEM_PER_NODE-}
fi
export PACKJOB_RESTARTS="${SLURM_RESTART_COUNT-0}" PACKJOB_MEMORY_MIB="$total"
# shellcheck source=/dev/null
. submitted/resume.sh

"$@"
code=$?

# After a memory kill srun exits with 1, whatever the agent returned.
grep -qs '"goes_on": true' exit.json || exit "$code"
trap '' TERM # the requeue signals scontrol too
# The last job of an array has the id of the whole array.
id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
grep -q '"cause": "memory"' exit.json || asked=
# Do not requeue a job that Slurm is stopping, or a cancelled job would start again.
if [ "$(squeue --noheader --jobs="$id" --format=%T)" = RUNNING ] &&
    scontrol requeue "$id" && [ -n "$asked" ]; then
    scontrol update JobId="$id" "$field=$((2 * asked))"
fi
exit "$code"
