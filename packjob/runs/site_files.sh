#!/bin/sh
# Reads and writes what the store in the current folder keeps about its runs.
# Usage: site_files.sh ACTION [ARGUMENT...]
set -eu
export LC_ALL=C
record=.record # a line of JSON, and then run.json as gzip compresses it

header() { # RUN
    line=
    [ ! -f "runs/$1/$record" ] || [ ! -r "runs/$1/$record" ] || read -r line <"runs/$1/$record" || :
    printf '%s\n' "$line"
}

case $1 in
    list) # TEST, which a run's folder has to pass; prints the store's path, and each run with its header
        pwd
        for path in runs/[0-9]*; do
            test "$2" "$path" || continue
            printf '%s ' "${path#runs/}"
            header "${path#runs/}"
        done
        ;;
    header) header "$2" ;;
    pack) # with the names of runs on stdin
        sed "s|.*|runs/&/$record|" | tar -cf - --hard-dereference --ignore-failed-read -T -
        ;;
    note-removal) # RUN TEXT
        mkdir -p removals && printf '%s\n' "$3" >"removals/$2"
        ;;
    removal) # RUN; a retry makes the folder again, and then the note is out of date
        [ -d "runs/$2" ] || [ ! -r "removals/$2" ] || head -c 1000 "removals/$2"
        ;;
esac
