#!/bin/bash
# Reads or writes a file in the job's folder on the access point, through HTCondor's Chirp proxy.
# condor_chirp is not on every node's PATH, and its small reads are slow.
# Usage: chirp.sh get PATH, or chirp.sh put PATH LINE, where an empty LINE removes the file.
set -eu
CHUNK=$((4 << 20))
TIMEOUT_S=300

# Each request is a line, and each answer a number, which is negative on failure.
ask() {
    printf '%s\n' "$@" >&4
    read -r -t $TIMEOUT_S answer <&4
    ((answer >= 0))
}

open() { # PATH FLAGS
    ask "open $1 $2 $((0600))"
    file=$answer
    read -r -t $TIMEOUT_S _ <&4 # the file's status
}

read -r host port cookie <<<"$(<"$_CONDOR_CHIRP_CONFIG")"
exec 4<>"/dev/tcp/$host/$port"
ask "cookie $cookie"

if [ "$1" = get ]; then
    open "$2" r
    while ask "read $file $CHUNK" && ((answer)); do
        dd bs="$answer" count=1 iflag=fullblock status=none <&4
    done
elif [ -n "$3" ]; then
    open "$2" wct
    ask "write $file $((${#3} + 1))" "$3"
else
    ask "unlink $2"
    exit
fi
ask "close $file"
