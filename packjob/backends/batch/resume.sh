#!/bin/sh
# Sourced by a job that may be restarted: moves the last attempt's results back for the agent.
if [ "$PACKJOB_RESTARTS" != 0 ]; then
    mkdir -p scratch/results
    for result in exit.json outputs repeat-* task-*; do
        [ ! -e "$result" ] || [ -e "scratch/results/$result" ] || mv "$result" scratch/results
    done
fi
