#!/bin/sh
# Looks after what jobs left in the current folder: a run's, a unit's, or a running job's sandbox.
# Usage: jobfiles.sh ACTION [ARGUMENT...]
set -eu
action=$1
shift

# The snapshot's and the inputs' files are dated 2000-01-01, and so differ from what the job wrote.
list() { # START SCRATCH [TEST...], where SCRATCH is a pattern and the tests leave paths out
    start=$1 scratch=$2
    shift 2
    LC_ALL=C find "$start" -regextype posix-extended -mindepth 1 \( "$@" \
        -regex "${scratch}results/(\.exit\.json|baggage\.tar)" -o -name __pycache__ \) -prune -o \
        -type f \( ! -regex "${scratch}work/.*" -o -newermt 2000-01-03 \) -printf '%s %T@ %p\0'
}

list_run() {
    unit='\./(units/[^/]+/)?(attempt-[0-9]+/)*'
    list . "${unit}scratch/" \
        -regex "$unit(\.[^/]*|submitted|resubmitted-[0-9]+|slurm|lsf|so-far|baggage\.tar|run\.json)" -o \
        -regex "${unit}scratch/[^/]*" ! -name results ! -name work -o
}

has_plainly() { # FOLDER PATH; that is, not behind a link
    [ -e "$1/$2" ] && parent=$(dirname "./$2") &&
        [ "$(cd "$1/$parent" && pwd -P)" = "$(cd "$1" && pwd -P)${parent#.}" ]
}

# A job that ended between two attempts has its results still packed for the next.
unpack_baggage() { # FOLDER
    [ -s "$1/baggage.tar" ] && [ ! -e "$1/scratch" ] || return 0
    mkdir -p "$1/.scratch.$$/results"
    tar -xf "$1/baggage.tar" -C "$1/.scratch.$$/results"
    mv "$1/.scratch.$$" "$1/scratch"
}

# A run of one unit keeps its snapshot and its inputs for the next attempt.
set_aside() ( # UNIT_FOLDER ATTEMPT_FOLDER
    unpack_baggage "$1"
    cd "$1"
    aside=$2
    shift 2
    [ ! -L submitted ] || rm submitted
    rm -f baggage.tar returned.tar submitted/secrets.json
    for entry in * .handover .worker .started .cancelled; do
        case $entry in attempt-* | submitted | run.json) continue ;; esac
        [ ! -e "$entry" ] && [ ! -L "$entry" ] || set -- "$@" "./$entry"
    done
    mkdir -p "$aside"
    [ $# = 0 ] || mv "$@" "$aside"
    [ -d submitted ] || exit 0
    mkdir -p "$aside/submitted"
    find submitted -type f ! -name '*.tar.gz' ! -name '*.pyz' -exec cp {} "$aside/submitted" \;
)

case $action in
    list-running | list-ended) # with the folders of the units that have ended on stdin
        while read -r folder; do unpack_baggage "$folder"; done
        list_run || [ "$action" = list-running ] # when its files come and go
        ;;
    list-sandbox)
        for folder in results work scratch/results scratch/work; do
            [ ! -d "$folder" ] || list "./$folder" '\./(scratch/)?' || :
        done
        ;;
    pack) exec tar -cf - --hard-dereference --ignore-failed-read --no-recursion --no-unquote -- "$@" ;;
    rest) exec tail -c "+$(($2 + 1))" -- "$1" ;; # NAME START
    locate) # UNIT_FOLDER PATH [any]; prints the folder with its newest version, in the last or any attempt
        [ -d "$1" ] || exit 0
        unpack_baggage "$1"
        cd "$1"
        for attempt in . ${3:+$(printf '%s\n' attempt-* | sort -t - -k 2 -n -r)}; do
            for outputs in scratch/work scratch/results/outputs outputs; do
                [ "$outputs/$2" != scratch/work/. ] || continue # which holds the code too
                ! has_plainly "$attempt/$outputs" "$2" || exec printf %s "$1/$attempt/$outputs"
            done
        done
        ;;
    set-aside) # with lines of UNIT_FOLDER ATTEMPT_FOLDER on stdin
        while read -r folder attempt; do
            [ ! -d "$folder" ] || set_aside "$folder" "$attempt"
        done
        ;;
esac
