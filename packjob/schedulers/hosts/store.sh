#!/bin/sh
# packjob's side of a site, sent along with each call so that nothing need be installed there.
# Usage: store.sh ACTION FOLDER [ARGUMENT...]
set -eu

action=$1
folder=$2
shift 2
case $folder in
    \~) folder=$HOME ;;
    \~/*) folder=$HOME/${folder#??} ;;
esac

case $action in
    run) # COMMAND...
        cd -- "$folder" || exit 1
        exec "$@"
        ;;
    read) # NAME START COUNT
        if [ -f "$folder/$1" ]; then tail -c "+$(($2 + 1))" -- "$folder/$1" | head -c "$3"; fi
        ;;
    lacks) # SHA256...
        for sha256; do
            [ -f "$folder/blobs/$sha256" ] || echo "$sha256"
        done
        ;;
    put) # SHA256, with the content on stdin
        umask 077
        mkdir -p -- "$folder/blobs"
        draft=$folder/blobs/.$1.$$
        trap 'rm -f -- "$draft"' EXIT
        trap 'exit 1' HUP PIPE TERM
        cat >"$draft"
        if [ "$(sha256sum <"$draft")" != "$1  -" ]; then
            echo "the upload arrived damaged" >&2
            exit 1
        fi
        mv -f -- "$draft" "$folder/blobs/$1"
        ;;
    lay) # RUN, with a tar file on stdin; prints the run's folder
        umask 077
        mkdir -p -- "$folder/runs/$1"
        cd -- "$folder/runs/$1"
        tar -xmf -
        pwd
        ;;
    discard)
        rm -rf -- "$folder"
        ;;
    pack) # NAME to leave out; prints a tar file
        cd -- "$folder"
        tar -cf - --exclude="./$1" .
        ;;
esac
