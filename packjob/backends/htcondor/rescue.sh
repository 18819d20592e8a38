#!/bin/sh
# Copies each job's checkpoint archive (baggage.tar) from the spool, where its last eviction left
# it. HTCondor deletes the spool along with the job.
# Usage: rescue.sh CLUSTER, with lines of PROC FOLDER on stdin
set -eu
spool=$(condor_config_val SPOOL)
if [ ! -x "$spool" ] || [ -n "${_condor_SCHEDD_HOST-}" ]; then
    ! grep -qs ON_EXIT_OR_EVICT submitted/job.sub ||
        echo "the schedd's spool cannot be read here. If an evicted job could not upload its" \
            "checkpoint itself, \`packjob retry\` goes on from an earlier one."
    [ -x "$spool" ] || exit 0
fi
spool=$spool/$(($1 % 10000))
while read -r proc folder; do
    spooled=$spool/$((proc % 10000))/cluster$1.proc$proc.subproc0/baggage.tar
    if [ -s "$spooled" ] && [ -n "$(find "$spooled" -newer "$folder/baggage.tar")" ]; then
        cp -- "$spooled" "$folder/.baggage.tar"
        mv -f "$folder/.baggage.tar" "$folder/baggage.tar"
    fi
done
