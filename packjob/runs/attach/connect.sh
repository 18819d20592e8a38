#!/bin/sh
# Runs on a job's node, and joins its stdin and stdout to the agent (agent/attach/listener.py).
# Its first line is "ready", "older" or "absent". The agent's data follows "ready".
# Usage: connect.sh LISTENER RANDOM_NAME
listener=$1 name=$2

# The job can replace its pipes by links, and this script runs outside its sandbox.
is_pipe() { [ -p "/dev/fd/$1" ]; }

# The pipes are opened for both directions, because that never blocks.
join() { # STEM
    exec 3<&0 4<>"$1.in" 5<>"$1.out"
    exec 6<"$1.out" 5>&-
    is_pipe 4 && is_pipe 6 || exit
    echo ready
    cat <&3 >&4 2>/dev/null 6<&- &
    exec 4>&-
    cat <&6
    kill $! 2>/dev/null
    exit 0
}

tries=100
while [ $((tries -= 1)) != 0 ] && [ ! -e exit.json ]; do
    # The job began in its scratch folder, or in the folder above.
    for scratch in scratch .; do
        [ ! -d $scratch/notes ] || [ -d $scratch/attach ] || exec echo older
        [ ! -p "$scratch/attach/$name.out" ] || join "$scratch/attach/$name"
        pipe=$scratch/attach/$listener
        [ ! -p "$pipe" ] || { is_pipe 4 && echo "$name" >&4; } 4<>"$pipe"
    done
    sleep 0.05
done
echo absent
