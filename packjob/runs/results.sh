#!/bin/sh
# Looks after what a job left in the current folder: a run's, or a running job's sandbox.
# Usage: results.sh ACTION [ARGUMENT...]
set -eu
action=$1
shift

files() { # PATH [TEST...]
    [ ! -e "./$1" ] || { path=./$1 && shift && find "$path" -type f "$@" -printf '%s %T@ %p\0'; }
}

# The snapshot's and the inputs' files are dated 2000-01-01, and so differ from what the job wrote.
list_scratch() { # PREFIX
    files "${1}results" ! -name .exit.json ! -path "./${1}results/baggage.tar"
    files "${1}work" -newermt 2000-01-03 ! -path '*/__pycache__/*'
}

list_run() { # PREFIX
    for entry in "$1"*; do
        case ${entry#"$1"} in
            submitted | so-far | baggage.tar | run.json) ;;
            scratch) list_scratch "$entry/" ;;
            attempt-*) list_run "$entry/" ;;
            *) files "$entry" ;;
        esac
    done
}

has_plainly() { # FOLDER PATH; that is, not behind a link
    [ -e "$1/$2" ] && parent=$(dirname "./$2") &&
        [ "$(cd "$1/$parent" && pwd -P)" = "$(cd "$1" && pwd -P)${parent#.}" ]
}

# A job that ended between two attempts has its results still packed for the next.
unpack_baggage() {
    [ -s baggage.tar ] && [ ! -e scratch ] || return 0
    mkdir -p ".scratch.$$/results"
    tar -xf baggage.tar -C ".scratch.$$/results"
    mv ".scratch.$$" scratch
}

case $action in
    list-running) list_run '' || : ;; # its files come and go
    list-sandbox) { list_scratch '' && list_scratch scratch/; } || : ;;
    list-ended)
        unpack_baggage
        list_run ''
        ;;
    pack) exec tar -cf - --hard-dereference --ignore-failed-read --no-recursion --no-unquote -- "$@" ;;
    rest) exec tail -c "+$(($2 + 1))" -- "$1" ;; # NAME START
    locate) # PATH [any]; prints the folder that has its newest version, in the last or any attempt
        unpack_baggage
        for attempt in . ${2:+$(printf '%s\n' attempt-* | sort -t - -k 2 -n -r)}; do
            for outputs in scratch/work scratch/results/outputs outputs; do
                [ "$outputs/$1" != scratch/work/. ] || continue # which holds the code too
                ! has_plainly "$attempt/$outputs" "$1" || exec printf %s "$attempt/$outputs"
            done
        done
        ;;
    set-aside) # FOLDER; leaves the snapshot and the inputs for the next attempt
        unpack_baggage
        mkdir -p "$1/submitted"
        for entry in * .handover .worker .started .cancelled; do
            case $entry in attempt-* | submitted | run.json) continue ;; esac
            [ ! -e "$entry" ] && [ ! -L "$entry" ] || mv "$entry" "$1"
        done
        rm -f submitted/secrets.json "$1/baggage.tar"
        find submitted -type f ! -name '*.tar.gz' ! -name '*.pyz' -exec cp {} "$1/submitted" \;
        ;;
esac
