#!/bin/sh
# Lists, sends and moves what jobs left in the current folder: a run's, a unit's, or a running job's sandbox.
# Usage: job_files.sh ACTION [ARGUMENT...]
set -eu
action=$1
shift

# The snapshot's and the inputs' files are dated 2000-01-01, and so differ from what the job wrote.
# `also` is d if folders are to be listed too.
list() { # START SCRATCH [TEST...], where SCRATCH is a pattern and the tests leave paths out
    start=$1 scratch=$2
    shift 2
    LC_ALL=C find "$start" -regextype posix-extended -mindepth 1 \( "$@" -name __pycache__ -o \
        -regex "$scratch(results/(\.exit\.json|baggage\.tar)|tmp|home/\.cache|notes/.*/.*)" \) \
        -prune -o -type d ! -perm -500 -exec chmod u+rx {} \; -false -o \
        \( -type f -o -type "$also" \) \
        \( ! -regex "$scratch(job/d3/d2/d1/)?work/.*" -o ! -newermt 1999-12-30 -o -newermt 2000-01-03 \) \
        \( -readable -o -exec chmod u+r {} \; -o -true \) -printf '%y %m %s %T@ %p\0'
}

# Unpacks what a job has uploaded, or packed for its next attempt, as its scratch folder.
# A job that may start again keeps the archive, and a later one replaces what was unpacked.
unpack_upload() ( # FOLDER ended|held
    cd "$1"
    state=$2
    set -- baggage*.tar
    stamp=$(stat -c '%s %y' -- "$@")
    if [ "$stamp" != "$(cat scratch/.baggage 2>/dev/null)" ]; then
        [ ! -e scratch/.baggage ] || rm -rf scratch
        for archive; do
            [ -s "$archive" ] && [ ! -e scratch ] || continue
            mkdir -p ".scratch.$$/results"
            tar -xpf "$archive" --no-same-owner -C ".scratch.$$/results" ||
                { rm -rf ".scratch.$$" && exit 1; }
        done
        if [ -d ".scratch.$$" ]; then
            [ ! -e exit.json ] || rm -f ".scratch.$$/results/exit.json"
            printf '%s\n' "$stamp" >".scratch.$$/.baggage"
            mv ".scratch.$$" scratch
        fi
    fi
    [ "$state" = held ] || [ ! -e scratch/.baggage ] || rm -f -- "$@"
)

# A scheduler's file transfer keeps no times. The list is the job's own, and may name only its outputs.
set_times() ( # FOLDER
    cd "$1"
    # shellcheck disable=SC2016 # for the inner shell
    xargs -0 -r sh -c 'while [ $# -ge 3 ]; do
        case $3 in */../*) ;; outputs/*) chmod -- "$1" "$3" && touch -cm -d "$2" -- "$3" ;; esac
        shift 3
    done; :' sh <checkpoint.times
    rm checkpoint.times
)

# Turns what a scheduler's file transfer has delivered into the files that the job left.
unpack_all() { # FOLDER ended|held
    for archive in "$1"/attempt-*.tar; do
        [ -f "$archive" ] || continue
        mkdir -p "${archive%.tar}" && tar -xpf "$archive" --no-same-owner -C "${archive%.tar}"
        rm "$archive"
    done
    for archive in "$1"/baggage*.tar; do
        if [ -s "$archive" ] || { [ -e "$archive" ] && [ -e "$1/scratch/.baggage" ]; }; then
            unpack_upload "$1" "$2"
            break
        fi
    done
    [ "$2" = held ] || [ ! -e "$1/checkpoint.times" ] || set_times "$1"
}

holds_a_file() { # FOLDER PATH; and not behind a link
    [ -e "$1/$2" ] && parent=$(dirname "./$2") &&
        [ "$(cd "$1/$parent" && pwd -P)" = "$(cd "$1" && pwd -P)${parent#.}" ] &&
        [ -n "$(find -L "$1/$2" -type f 2>/dev/null | head -n 1)" ]
}

locate() { # UNIT_FOLDER PATH [any]
    for attempt in . ${3:+$(cd "$1" && printf '%s\n' attempt-* | sort -t - -k 2 -n -r)}; do
        at=$1/$attempt early=$1/$attempt/so-far
        [ "$attempt" != . ] || early=so-far/$1
        # A working folder counts while its repeat is open, but never whole, since it holds the code.
        if [ -e "$at/scratch/notes/before" ] && [ "$2" != . ]; then
            for work in "$at/scratch/job/d3/d2/d1/work" "$at/scratch/work"; do
                ! holds_a_file "$work" "$2" || exec printf %s "$work"
            done
        fi
        # What was fetched early, and the job then removed, can only be a last checkpoint.
        for outputs in "$at/scratch/results" "$at" ${3:+"$early"}; do
            ! holds_a_file "$outputs/outputs" "$2" || exec printf %s "$outputs/outputs"
        done
    done
}

# A run of one unit keeps its snapshot and its inputs for the next attempt.
set_aside() ( # UNIT_FOLDER ATTEMPT_FOLDER
    unpack_all "$1" ended
    aside=$2 early=$PWD/so-far/$1
    cd "$1"
    shift 2
    [ ! -L submitted ] || rm submitted
    rm -rf .received baggage.tar returned.tar submitted/secrets.json
    mkdir -p "$aside"
    [ -e run.json ] || [ ! -d "$early" ] || mv "$early" "$aside/so-far"
    for entry in * .handover .worker .started .cancelled; do
        case $entry in attempt-* | submitted | run.json) continue ;; esac
        [ ! -e "$entry" ] && [ ! -L "$entry" ] || set -- "$@" "./$entry"
    done
    [ $# = 0 ] || mv "$@" "$aside"
    [ -d submitted ] || exit 0
    mkdir -p "$aside/submitted"
    find submitted -type f ! -name '*.tar.gz' ! -name '*.pyz' -exec cp {} "$aside/submitted" \;
)

case $action in
    list-running | list-ended) # f|d UNIT_PATTERN INTERNAL_PATTERN; stdin: ended|held UNIT_FOLDER
        also=$1
        while read -r state folder; do unpack_all "$folder" "$state"; done
        # The files of a running job may vanish while they are listed.
        list . "\./${2}scratch/" -regex "\./$2($3)" -o || [ "$action" = list-running ]
        ;;
    list-sandbox) # f|d
        also=$1
        for folder in results notes job home work; do
            for path in "./$folder" "./scratch/$folder"; do
                [ ! -d "$path" ] || list "$path" '\./(scratch/)?' || :
            done
        done
        ;;
    pack) exec tar -cf - --hard-dereference --ignore-failed-read --no-recursion --no-unquote -- "$@" ;;
    rest) exec tail -c "+$(($2 + 1))" -- "$1" ;; # NAME START
    locate) # UNIT_FOLDER PATH [any]; prints the folder with its newest version, in the last or any attempt
        [ -d "$1" ] || exit 0
        unpack_all "$1" ended
        locate "$@"
        ;;
    ungathered) find . -name outputs -prune -o -path '*/scratch/notes/before' -print -quit ;;
    set-aside) # with lines of UNIT_FOLDER ATTEMPT_FOLDER on stdin
        while read -r folder attempt; do
            [ ! -d "$folder" ] || set_aside "$folder" "$attempt"
        done
        ;;
esac
