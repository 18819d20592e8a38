#!/bin/sh
# Starts packjob's agent in the image, with nothing else of the node in sight.
# Usage: enter.sh [ARGUMENT...], whose arguments go to the agent. entry.conf describes the job.
# shellcheck disable=SC2154 # entry.conf sets those
set -eu
here=$(cd -- "${0%/*}" && pwd)
scratch=$PWD/scratch
PATH=${PATH-}${PATH:+:}/usr/bin:/bin:/usr/sbin:/sbin
SIGNALS='HUP INT QUIT TERM USR1 USR2'
setsid=setsid

# shellcheck source=/dev/null
. "$here/entry.conf"
# shellcheck source-path=SCRIPTDIR
. "$here/unpack.sh"
# shellcheck source-path=SCRIPTDIR
. "$here/view.sh"
# shellcheck source-path=SCRIPTDIR
. "$here/ways.sh"

# Ends the unit with an exit record such as the agent writes, since the agent cannot run.
fail() {
    printf 'packjob: %s\n' "$*" >&2
    results=$scratch/results
    [ "$is_in_place" = no ] || results=.
    mkdir -p -- "$results"
    cause=$(printf %s "$*" | tr -s '\001-\037' ' ' | sed 's/[\\"]/\\&/g')
    draft=$results/.exit.$(uname -n).$$ now=$(date +%s)
    printf '{"version": 1, "unit": %s, "attempt": %s, "exit_code": 125, "problem": "%s",
 "host": "%s", "started": %s, "ended": %s, "repeat": %s, "task": 0}\n' \
        "${unit_json:-\"${PACKJOB_UNIT-}\"}" $((attempt + ${PACKJOB_RESTARTS-0})) "$cause" "$(uname -n)" "$now" "$now" \
        "${PACKJOB_REPEAT-0}" >"$draft"
    mv -f -- "$draft" "$results/exit.json"
    exit 125
}

# A signal would kill the sandbox before the job could handle it. So the sandbox ignores signals,
# and the agent reads their names from a pipe.
open_relay() {
    mkfifo -- "$private/tmp/.signals"
    exec 9<>"$private/tmp/.signals"
    for signal in $SIGNALS; do
        # shellcheck disable=SC2064 # each trap has its own name
        trap "was_signalled=yes; echo $signal >&9" "$signal"
    done
}

# Runs the words that `add` has gathered, and sets `code`.
start() {
    exec 7<&0
    (
        # shellcheck disable=SC2086 # a list of names
        trap '' $SIGNALS
        eval "exec $setsid env -i $variables $words <&7 7<&- 8>&- 9>&-"
    ) &
    was_signalled=yes
    while [ "$was_signalled" = yes ]; do
        was_signalled=no code=0
        wait $! || code=$?
    done
}

# Where no scheduler carries the results, they move up beside the logs. What the user has
# fetched there already stays, and packjob merges the rest in.
deliver() {
    for result in "$scratch"/results/*; do
        [ ! -e "$result" ] || [ -e "${result##*/}" ] || mv -- "$result" .
    done
    [ -e exit.json ] || return 0
    for part in "$scratch"/*; do [ "$part" = "$scratch/results" ] || rm -rf -- "$part"; done
    rmdir -- "$scratch/results" "$scratch" 2>/dev/null || :
}

# sh has only these few descriptors, and MPI's may be one of them.
case ${PMI_FD-} in [789]) eval "exec 6<&$PMI_FD" && PMI_FD=6 ;; esac

mkdir -p -- "$scratch/tmp" "$scratch/results"
private=$(mktemp -d 2>&1) ||
    fail "$(uname -n) has no room for temporary files: $private. Ask its admin, or set TMPDIR."
trap 'rm -rf -- "$private" 2>/dev/null || :' EXIT
mkdir -- "$private/tmp"
open_relay

[ -z "$layers" ] || unpack
choose_way
each_bind check_source
pass_variables
"enter_by_$way"
add_command
add "$@"
start

# The agent removes the pipe as it starts.
[ ! -p "$private/tmp/.signals" ] || fail "$way could not enter the image on $(uname -n), for the" \
    "cause in the log. Mend that, or choose another --runtime. A job never runs unisolated."
[ "$is_in_place" = no ] || { [ "$tasks" != 1 ] && [ "${1-}" != close ]; } || deliver
exit "$code"
