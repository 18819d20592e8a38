#!/bin/bash
# Runs the script in $1 in the first task only. There, `each_task COMMAND` runs COMMAND in all tasks.
# The tasks talk through files in the working folder, which they share.

_packjob_script=$1 _packjob_steps=$PWD/.packjob-steps
_packjob_rank=${RANK-0} _packjob_tasks=${WORLD_SIZE-1}
shift
unset PACKJOB_EACH_TASK

# Waits until each of the other tasks has made the file $1.RANK.
_packjob_await() {
    local rank
    for ((rank = 1; rank < _packjob_tasks; rank++)); do
        until [ -e "$_packjob_steps/$1.$rank" ] || [ "${_packjob_is_stopped-}" ]; do
            sleep 0.5 || :
        done
    done
}

# shellcheck disable=SC2329 # the script calls it
each_task() (
    { set +x; } 2>/dev/null # a trace would show the values of variables
    step=1 code=0 changed=()
    trap : USR1 USR2
    trap _packjob_is_stopped=1 HUP INT QUIT TERM
    # The other tasks get only what the script has exported, and so keep their own rank and GPUs.
    while IFS= read -rd '' pair; do
        [ "${_packjob_given[$pair]-}" ] || changed+=("$pair")
    done < <(env -0)
    # A counter in a variable would miss the calls in a pipe or in the background.
    until mkdir "$_packjob_steps/$step" 2>/dev/null; do
        [ -d "$_packjob_steps/$step" ] || exit 1
        step=$((step + 1))
    done
    for ((rank = 1; rank < _packjob_tasks; rank++)); do
        printf '%s\0' "$PWD" ${changed[@]+"${changed[@]}"} "$@" >"$_packjob_steps/$step/new"
        mv "$_packjob_steps/$step/new" "$_packjob_steps/$step/command.$rank"
    done
    env "$@" || code=$?
    [ "$code" != 0 ] || _packjob_await "$step/done"
    exit "$code"
)

_packjob_lead() {
    _packjob_await ready
    trap : HUP INT QUIT TERM USR1 USR2 # the script gets them too, and this shell has to outlive it
    (
        set -eo pipefail
        eval "$_packjob_script"
    )
    local code=$?
    rm -rf "$_packjob_steps"
    exit "$code"
}

# Runs the first task's commands in order, until it removes the folder. A failure ends the job.
_packjob_follow() {
    local step=1 file word words
    trap : USR1 USR2
    : >"$_packjob_steps/ready.$_packjob_rank" || exit
    while [ -d "$_packjob_steps" ]; do
        file=$_packjob_steps/$step/command.$_packjob_rank
        if [ -e "$file" ]; then
            words=()
            while IFS= read -rd '' word; do words+=("$word"); done <"$file"
            rm -f "$file" # it may hold a secret
            (cd "${words[0]}" && exec env "${words[@]:1}") || exit
            : 2>/dev/null >"$_packjob_steps/$step/done.$_packjob_rank"
            step=$((step + 1))
        else
            sleep 0.5
        fi
    done
    exit 0
}

declare -A _packjob_given
while IFS= read -rd '' pair; do _packjob_given[$pair]=1; done < <(env -0)
mkdir -p "$_packjob_steps" || exit
if [ "$_packjob_rank" = 0 ]; then _packjob_lead; else _packjob_follow; fi
