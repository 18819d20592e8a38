#!/bin/sh
# Part of enter.sh: selects the node's files and variables that the job gets, in any sandbox.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

# sh has no arrays. Each word gets a variable, and a list names those, so no text is evaluated.
count=0 words='' variables='' given=''
add() {
    for word; do
        eval "word$((count += 1))=\$word"
        words="$words \"\$word$count\""
    done
}

# Sets a variable for the sandbox's program: on its command line, any user could read the value.
set_outside() { # NAME VALUE
    eval "word$((count += 1))=\$1=\$2"
    variables="$variables \"\$word$count\""
}

pass_variables() {
    set -f
    for name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
        for pattern in $pass_env; do
            # shellcheck disable=SC2254 # it is a pattern
            case $name in $pattern) eval "[ -z \"\${$name+set}\" ] || pass $name \"\$$name\"" ;; esac
        done
    done
    set +f
    pass PACKJOB_SIGNALS /tmp/.signals
    # With these two, the agent checks that nothing else of the node is visible.
    pass PACKJOB_HIDDEN "$(stat -L -c '%d %i %n' /usr "${HOME:-/usr}" 2>/dev/null)"
    pass PACKJOB_GIVEN "$given $image_variables"
}

pass() { # NAME VALUE
    given="$given $1"
    if [ "$evaluates_variables" = yes ]; then # it still drops a backslash before a dollar sign
        set -- "$1" "$(printf %s. "$2" | sed 's/[\\$`]/\\&/g')" # the dot keeps final line breaks
        set -- "$1" "${2%.}"
    fi
    set_outside "$variable_prefix$1" "$2"
}

# Calls ACTION SOURCE TARGET MODE for each bind mount, a folder before its content.
each_bind() { # ACTION
    "$1" "$scratch" /packjob rw
    "$1" "$private/tmp" /packjob/tmp rw
    "$1" "$private/tmp" /tmp rw
    is_var_tmp_declared=no
    each_declared record_if_var_tmp
    [ "$is_var_tmp_declared" = yes ] || "$1" "$private/var-tmp" /var/tmp rw
    for path in /etc/hosts /etc/resolv.conf; do
        [ ! -e "$path" ] || "$1" "$path" "$path" ro
    done
    [ ! -d /dev/infiniband ] || "$1" /dev/infiniband /dev/infiniband dev
    # MPI and NCCL reach the node's other tasks through it. Apptainer binds it only by another name.
    if [ "$tasks_per_node" != 1 ]; then
        ln -sfn /dev/shm "$private/shm"
        "$1" "$private/shm" /dev/shm rw
    fi
    # The agent needs this file to reach HTCondor's access point.
    [ ! -f "${_CONDOR_CHIRP_CONFIG-}" ] || "$1" "$_CONDOR_CHIRP_CONFIG" /packjob-submitted/.chirp.config ro
    [ "$receives" = no ] || "$1" "$PWD/.received" /packjob-submitted/.received ro
    [ "$has_gpus" = no ] || each_gpu_bind "$1"
    each_declared "$1"
}

record_if_var_tmp() { case $2 in /var | /var/tmp) is_var_tmp_declared=yes ;; esac }

# No runtime can make a mount point within a read-only mount.
check_mount_point() { # PATH_ON_THE_NODE TARGET
    [ -e "$1" ] || fail "the mount $2 is not there on $(uname -n): it lies in a read-only mount," \
        "where it needs $1. Make that, or give the mount another target."
}

check_source() {
    [ -e "$1" ] || fail "the mount $1 is not there on $(uname -n). Correct its path, or send the" \
        "data as an input."
}
