#!/bin/sh
# Wraps the launch of several tasks: makes the folder that they share, and afterwards gathers
# what they wrote, however they ended. agent/repeat_loop.py does the same where there is no script.
# Usage: group.sh COMMAND...
set -u
trap : HUP INT QUIT TERM USR1 USR2 # the scheduler signals the tasks itself

sh submitted/enter.sh open && "$@"
code=$?
sh submitted/enter.sh close || exit
exit "$code"
