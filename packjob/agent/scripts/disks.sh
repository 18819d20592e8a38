#!/bin/sh
# Part of enter.sh: chooses the folder of the node's cache.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

# Where sites usually mount a node's own disk.
USUAL_FOLDERS='/tmp /var/tmp /local /localscratch /local_scratch /lscratch /local/scratch
    /scratch/local /scratch /raid'
# The kinds of folder, from the best to the worst.
DISK=1 FOR_THIS_JOB=2 MEMORY=3 OTHER=4 TOO_SMALL=5

# Sets `cache` to a folder that only this user can read.
open_cache() {
    uid=$(id -u)
    set_node_cache
    case $node_cache in *\$*)
        fail "node_cache is $node_cache, and $(uname -n) does not set that variable for this job." \
            "Correct the site's file."
        ;;
    esac
    [ -n "$node_cache" ] || choose_folder
    cache=$node_cache/packjob-cache-$uid
    (umask 077 && mkdir -p -- "$cache" && is_mine "$cache") ||
        fail "the cache $cache on $(uname -n) cannot be made, or is not yours." \
            "Set node_cache in the site's file."
}

choose_folder() {
    best=$((TOO_SMALL + 1))
    for folder in $USUAL_FOLDERS; do
        consider "$folder" $DISK
        consider "$folder/${USER:-$uid}" $DISK
    done
    for folder in "${SLURM_TMPDIR-}" "${_CONDOR_SCRATCH_DIR-}" "${TMPDIR-}" /dev/shm; do
        consider "$folder" $FOR_THIS_JOB
    done
    [ -n "$node_cache" ] || fail "$(uname -n) has no folder for the image: programs cannot be run" \
        "from /tmp or the other usual ones. Set node_cache in the site's file."
    [ "$best" != $MEMORY ] || [ -e "$node_cache/packjob-cache-$uid/$image/ready" ] ||
        echo "packjob: $(uname -n) has no disk for the image, so its $size_mib MiB go to" \
            "$node_cache, which is memory and may count as the job's. To use another folder," \
            "set node_cache in the site's file." >&2
}

# Takes a folder as `node_cache` if it is better than the best so far.
consider() { # FOLDER BEST_POSSIBLE_KIND
    [ "$2" -lt "$best" ] && [ -d "$1" ] && [ -w "$1" ] || return 0
    [ ! -e "$1/packjob-cache-$uid" ] || is_mine "$1/packjob-cache-$uid" || return 0
    case $(df --output=fstype -- "$1" 2>/dev/null | tail -n 1) in
        ext[234] | xfs | btrfs | zfs | f2fs | bcachefs | overlay | fuse.fuse-overlayfs) kind=$2 ;;
        tmpfs | ramfs | rootfs) kind=$MEMORY ;;
        # It may be a shared file system, with a quota and without locks.
        *) if [ "$1" = /tmp ]; then kind=$OTHER; else return 0; fi ;;
    esac
    if [ "$kind" = $DISK ] && is_private "$1"; then kind=$FOR_THIS_JOB; fi
    measure_room "$1/packjob-cache-$uid"
    [ $((held_mib + free_mib)) -ge "$size_mib" ] || kind=$TOO_SMALL
    if [ "$kind" -lt "$best" ] && runs_programs "$1"; then node_cache=$1 best=$kind; fi
}

is_mine() { [ "$(stat -c %u -- "$1")" = "$uid" ]; }

# A scheduler gives a job its own /tmp by mounting a folder there that is the user's, or is named
# after the job.
is_private() { # FOLDER
    mounted=$(grep -E "^(\S+ ){3}/\S+ $1 " /proc/self/mountinfo | tail -n 1 | cut -d ' ' -f 4)
    [ -n "$mounted" ] || return 1
    case $mounted/ in *[/._-]"${SLURM_JOB_ID:-${LSB_JOBID:-no job}}"[/._-]*) return 0 ;; esac
    is_mine "$1"
}

runs_programs() { # FOLDER
    probe=$(mktemp -p "$1" .packjob.XXXXXX 2>/dev/null) || return
    chmod +x -- "$probe" && "$probe" 2>/dev/null && code=0 || code=1
    rm -f -- "$probe"
    return "$code"
}
