#!/bin/sh
# Part of a job that may be started again: hands the agent what the last attempt left.
if [ "$PACKJOB_RESTARTS" != 0 ]; then
    mkdir -p scratch/results
    for result in exit.json outputs repeat-* task-*; do
        [ ! -e "$result" ] || [ -e "scratch/results/$result" ] || mv "$result" scratch/results
    done
fi
