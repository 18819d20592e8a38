#!/bin/sh
# Makes the folders that a cluster's jobs write to, which HTCondor does not.
# Usage: folders.sh [baggage], with the folders on stdin
set -eu
if [ $# = 0 ]; then exec xargs mkdir -p; fi

# What one attempt sends home is an input of the next, so it has to be there from the start.
while read -r folder; do
    mkdir -p "$folder"
    : >"$folder/baggage.tar"
    if [ "$folder" = . ]; then
        ln -sf ../baggage.tar submitted/returned.tar
    else
        ln -sf baggage.tar "$folder/returned.tar"
    fi
done
