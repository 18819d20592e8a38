#!/bin/sh
# Starts a job's tasks, and stops the others when one fails. Only on LSF can they be on several
# hosts, where blaunch by default would start one task for each slot.
# Usage: tasks.sh TASKS_PER_HOST SHARES COMMAND..., where SHARES lists each task's number of GPUs,
# or is empty if all of a host's tasks see all of its GPUs.
set -u
per_host=$1 shares=$2 is_stopped=no
shift 2
trap 'is_stopped=yes' INT TERM # the scheduler signals the tasks itself
trap : HUP QUIT USR1 USR2

gpus=${CUDA_VISIBLE_DEVICES-} assigned=0
assign_gpus() {
    share=$(echo "$shares" | cut -d ' ' -f $((PACKJOB_RANK + 1)))
    export CUDA_VISIBLE_DEVICES=
    [ "$share" = 0 ] ||
        CUDA_VISIBLE_DEVICES=$(echo "$gpus," | cut -d , -f $((assigned + 1))-$((assigned + share)))
    assigned=$((assigned + share))
}

export PACKJOB_RANK=0
running=
# shellcheck disable=SC2086 # pairs of a host and its slots, starting with this host
for host in $(printf '%s %s\n' ${LSB_MCPU_HOSTS:-localhost 1} | cut -d ' ' -f 1); do
    for _ in $(seq "$per_host"); do
        [ -z "$shares" ] || assign_gpus
        if [ "$PACKJOB_RANK" -lt "$per_host" ]; then "$@" & else blaunch -n -z "$host" "$@" & fi
        running="$running $!" PACKJOB_RANK=$((PACKJOB_RANK + 1))
    done
done

# sh cannot wait for whichever ends first.
code=0
while [ -n "$running" ]; do
    sleep 0.2
    earlier=$running running=
    for task in $earlier; do
        if kill -0 "$task" 2>/dev/null; then running="$running $task"; else wait "$task" || code=$?; fi
    done
    if [ "$code" != 0 ] && [ "$is_stopped" = no ]; then
        is_stopped=yes
        # shellcheck disable=SC2086 # a list of numbers
        kill $running 2>/dev/null
    fi
done
exit "$code"
