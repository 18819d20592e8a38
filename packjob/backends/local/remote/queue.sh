#!/bin/sh
# Runs a batch's jobs in order, each as soon as enough CPUs and GPUs are free.
# Usage: queue.sh submit AT_ONCE | status | cancel, the last with positions on stdin
#
# submitted/jobs has a line for each job: POSITION SCRIPT LINE CPUS GPU_COUNT FITTING_GPU...
# In a step, submitted/after has one for each job that is waited for: POSITION|all BATCH ITS_POSITION
# ITS_FOLDER. A job that has to wait lets the others pass.
# In local/, the link N decides whether job N starts, and holds its process group. All else is
# known from locks, which a crash or a reboot releases: the queue holds local/queue, and a job
# holds local/N.lock and a file in the slots' folder that lists what it uses.
set -u
PATH=$PATH:/usr/lib/wsl/lib
slots=$HOME/.packjob/slots/$(uname -n)
# A desktop's programs take less than this.
BUSY_MIB=512
POLL_S=1 GPU_POLL_S=5

is_locked() { [ -e "$1" ] && ! flock --nonblock --shared "$1" true; }

# Prints what all of the user's jobs hold.
in_use() {
    for file in "$slots"/job.*; do
        [ -s "$file" ] || continue
        if is_locked "$file"; then cat -- "$file"; else rm -f -- "$file"; fi
    done 2>/dev/null
}

# Other people may use the machine's GPUs without packjob.
busy_gpus() {
    nvidia-smi --query-compute-apps=gpu_uuid,used_memory --format=csv,noheader,nounits 2>/dev/null |
        while IFS=', ' read -r uuid mib _; do
            if [ "$mib" -ge $BUSY_MIB ] 2>/dev/null; then echo "gpu $uuid"; fi
        done
}

# A retry replaces the folder, and has a queue of its own.
is_cancelled() { [ -L "local/$position" ] || [ ! -e "local/queue.$$" ]; }

# Each of these holds a lock while it waits, so that small jobs cannot starve a large one.
take_gpus() (
    flock 3
    until is_cancelled; do
        taken=$(in_use && busy_gpus)
        free=$(for gpu in $fitting; do echo "gpu $gpu"; done | grep -vxF "$taken" | head -n "$gpus")
        if [ "$(printf %s "$free" | grep -c '')" = "$gpus" ]; then echo "$free" >&4 && exit; fi
        echo "$position" >local/waits-for-gpus
        case $taken in *cpus*) sleep $POLL_S ;; *) sleep $GPU_POLL_S ;; esac
    done
    exit 1
) 3>>"$slots/gpus"

take_cpus() (
    flock 3
    until is_cancelled; do
        used=0
        for count in $(in_use | sed -n 's/^cpus //p'); do used=$((used + count)); done
        if [ $((used + cpus)) -le "$(nproc)" ]; then echo "cpus $cpus" >&4 && exit; fi
        sleep $POLL_S
    done
    exit 1
) 3>>"$slots/cpus"

wait_for_turn() {
    until [ "$at_once" = 0 ] || [ "$(in_use | grep -cxF "batch $$")" -lt "$at_once" ]; do
        sleep $POLL_S
    done
}

start_job() {
    CUDA_VISIBLE_DEVICES=$(sed -n 's/^gpu //p' "$slot" | paste -sd ,)
    export CUDA_VISIBLE_DEVICES
    exec 5>"local/$position.lock" && flock 5 || exit
    # shellcheck disable=SC2016 # the inner shell expands them
    setsid sh -c 'ln -s $$ "local/$0" && exec sh "$@"' "$position" "$script" "$line"
    rm -f -- "local/$position.lock" "$slot"
} </dev/null

# Sets `waiting` and `blocked` to the positions whose earlier steps have not ended, or have failed.
check_earlier_steps() {
    waiting=' ' blocked=' ' checked=''
    [ -e submitted/after ] || return 0
    while read -r own batch other folder; do
        case $succeeded in *" $folder "*) continue ;; esac
        if [ "$batch" != "$checked" ]; then
            if is_locked "$batch/local/queue"; then is_queued=yes; else is_queued=no; fi
            checked=$batch
        fi
        if { [ "$is_queued" = yes ] && [ ! -L "$batch/local/$other" ]; } ||
            is_locked "$batch/local/$other.lock"; then
            waiting="$waiting$own "
        elif sh submitted/receive.sh is-done "$folder"; then
            succeeded="$succeeded$folder "
        else
            blocked="$blocked$own "
        fi
    done <submitted/after
}

start_what_is_ready() {
    check_earlier_steps
    has_more=no
    while read -r position script line cpus gpus fitting; do
        ! is_cancelled || continue
        case $blocked in *" $position "* | *" all "*) cancel_waiting || : && continue ;; esac
        case $waiting in *" $position "* | *" all "*) has_more=yes && continue ;; esac
        wait_for_turn
        slot=$(mktemp "$slots/job.XXXXXXXX") && exec 4>>"$slot" && flock 4 || exit
        if { [ "$gpus" = 0 ] || take_gpus; } && take_cpus; then
            echo "batch $$" >&4
            start_job &
            # Or the queue could end before the job shows as started.
            until [ -L "local/$position" ] || ! kill -0 $! 2>/dev/null; do sleep 0.01; done
        else
            rm -f -- "$slot"
        fi
        exec 4>&-
    done <submitted/jobs
}

cancel_waiting() { ln -s none "local/$position" 2>/dev/null && echo "$position" >>local/cancelled-jobs; }

case $1 in
    submit)
        mkdir -p local "$slots" && exec 5>local/queue && flock 5 || exit
        setsid sh "$0" run "$2" </dev/null >/dev/null 2>>stderr &
        echo $!
        ;;
    run)
        at_once=$2 succeeded=' '
        : >"local/queue.$$"
        while start_what_is_ready; [ $has_more = yes ]; do sleep $POLL_S; done
        ;;
    status) # prints lines of a word and a position, in the order in which those change
        [ -d local ] && cd local || exit 0
        if is_locked queue; then echo alive -; else echo dead -; fi
        sed 's/^/waits /' waits-for-gpus 2>/dev/null
        find . -type l ! -lname none -printf 'started %f\n'
        for lock in *.lock; do ! is_locked "$lock" || echo "running ${lock%.lock}"; done
        sed 's/^/cancelled /' cancelled-jobs 2>/dev/null || :
        ;;
    cancel)
        while read -r position; do
            if ! cancel_waiting && is_locked "local/$position.lock"; then
                echo "$position" >>local/cancelled-jobs
                kill -s TERM -- "-$(readlink "local/$position")" 2>/dev/null || :
            fi
        done
        ;;
esac
