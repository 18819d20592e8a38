#!/bin/sh
# Settles who came first in a run's folder: the command that submits the job, or one that finds
# no job and says so. Making a link is atomic on every file system, where locks may not work.
# Usage: submit_once.sh submit COMMAND... | submit_once.sh is-under-way
set -u
claim=.handover

if [ "$1" = submit ]; then
    shift
    trap '' HUP PIPE # it outlives a broken connection
    ln -s "$(uname -n) $$" "$claim" || exit
    exec "$@"
fi

! ln -s 'nobody 0' "$claim" 2>/dev/null || exit 1
owner=$(readlink "$claim") || exit 1
[ "$owner" != 'nobody 0' ] && [ -n "$(find "$claim" -mmin -10)" ] &&
    { [ "${owner% *}" != "$(uname -n)" ] || kill -0 "${owner##* }"; }
