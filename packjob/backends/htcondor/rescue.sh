#!/bin/sh
# Takes the checkpoint of each job's last eviction from the spool, which goes when the job does.
# Usage: rescue.sh CLUSTER, with lines of PROC FOLDER on stdin
set -eu
spool=$(condor_config_val SPOOL)/$(($1 % 10000))
while read -r proc folder; do
    spooled=$spool/$((proc % 10000))/cluster$1.proc$proc.subproc0/baggage.tar
    if [ -s "$spooled" ] && [ -n "$(find "$spooled" -newer "$folder/baggage.tar")" ]; then
        cp -- "$spooled" "$folder/.baggage.tar"
        mv -f "$folder/.baggage.tar" "$folder/baggage.tar"
    fi
done
