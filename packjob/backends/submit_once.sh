#!/bin/sh
# Decides a race in a run's folder between the command that submits the job and one that finds no
# job and reports that. It makes a link, which is atomic even on file systems that have no locks.
# Usage: submit_once.sh submit COMMAND... | submit_once.sh is-under-way
set -u
claim=.handover # existing runs have this name

if [ "$1" = submit ]; then
    shift
    trap '' HUP PIPE # keep running if the connection breaks
    ln -s "$(uname -n) $$" "$claim" || exit
    exec "$@"
fi

! ln -s 'nobody 0' "$claim" 2>/dev/null || exit 1
owner=$(readlink "$claim") || exit 1
[ "$owner" != 'nobody 0' ] && [ -n "$(find "$claim" -mmin -10)" ] &&
    { [ "${owner% *}" != "$(uname -n)" ] || kill -0 "${owner##* }"; }
