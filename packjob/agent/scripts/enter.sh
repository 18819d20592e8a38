#!/bin/sh
# Starts packjob's agent in the image, isolated from the rest of the node.
# Usage: enter.sh [ARGUMENT...], whose arguments go to the agent. entry.conf describes the job.
# shellcheck disable=SC2154,SC2034 # it shares variables with its parts
set -eu
here=$(cd -- "${0%/*}" && pwd)
scratch=$PWD/scratch
PATH=${PATH-}${PATH:+:}/usr/bin:/bin:/usr/sbin:/sbin
SIGNALS='HUP INT QUIT TERM USR1 USR2'
setsid=setsid

for part in entry.conf results.sh setup.sh disks.sh layers.sh unpack.sh view.sh gpus.sh \
    sandboxes.sh runtimes.sh engines.sh; do
    # shellcheck source=/dev/null
    . "$here/$part"
done

# shellcheck disable=SC2329 # the traps call it
remove_private() { rm -rf -- "$private" 2>/dev/null || :; }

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

# Runs the command that `add` has built, and sets `code`.
start() {
    {
        (
            # shellcheck disable=SC2086 # a list of names
            trap '' $SIGNALS
            eval "exec $setsid env -i $variables $words <&7 7<&- 8>&- 9>&-"
        ) &
    } 7<&0
    was_signalled=yes
    while [ "$was_signalled" = yes ]; do
        was_signalled=no code=0
        wait $! || code=$?
    done
}

# These scripts use descriptors 7 to 9, the last that sh has, and MPI's may be one of them.
case ${PMI_FD-} in [789]) eval "exec 6<&$PMI_FD" && PMI_FD=6 ;; esac

mkdir -p -- "$scratch/tmp" "$scratch/results"
private=$(mktemp -d 2>&1) ||
    fail "$(uname -n) has no room for temporary files: $private. Ask its admin, or set TMPDIR."
trap remove_private EXIT
mkdir -- "$private/tmp" "$private/var-tmp"
open_relay

if [ "$tasks" = 1 ] || [ "${1-}" = open ]; then is_first_task=yes; else is_first_task=no; fi
[ -z "$setup" ] || load_login_environment "$setup" ||
    fail "a line of setup.node failed on $(uname -n), as the log shows. Correct the site's file."
[ "$receives$is_in_place$is_first_task" != yesyesyes ] || sh "$here/../receive.sh" || :
[ -z "$layers" ] || unpack
choose_sandbox
[ "$has_gpus" = no ] || find_driver
if [ "$sandbox" != docker ]; then # there the mounts are made already, and the agent checks them
    each_bind check_source
    check_mount_points
fi
pass_variables
"enter_by_$sandbox"
add_command
add "$@"
start

# The agent removes the pipe as it starts.
[ ! -p "$private/tmp/.signals" ] ||
    fail "$sandbox could not enter the image on $(uname -n). Fix the error shown in the log," \
        "or choose another --runtime. A job never runs unisolated."
[ "$is_in_place" = no ] || { [ "$tasks" != 1 ] && [ "${1-}" != close ]; } || deliver
exit "$code"
