#!/bin/sh
# Takes the checkpoint of a job's last eviction from the spool, which goes when the job does.
# Usage: rescue.sh CLUSTER
set -eu
spooled=$(condor_config_val SPOOL)/$(($1 % 10000))/0/cluster$1.proc0.subproc0/baggage.tar
if [ -s "$spooled" ] && [ -n "$(find "$spooled" -newer baggage.tar)" ]; then
    cp -- "$spooled" .baggage.tar
    mv -f .baggage.tar baggage.tar
fi
