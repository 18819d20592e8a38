#!/bin/sh
# Creates the folders that a cluster's jobs write to, since HTCondor does not.
# Usage: folders.sh [--checkpoint], with the folders on stdin
set -eu
if [ $# = 0 ]; then exec xargs mkdir -p; fi

# baggage.tar is the checkpoint archive. One attempt returns it and the next takes it as an input,
# so it has to exist from the start.
while read -r folder; do
    mkdir -p "$folder"
    : >"$folder/baggage.tar"
    if [ "$folder" = . ]; then
        ln -sf ../baggage.tar submitted/returned.tar
    else
        ln -sf baggage.tar "$folder/returned.tar"
    fi
done
