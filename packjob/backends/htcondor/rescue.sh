#!/bin/sh
# Copies each job's checkpoint archive (baggage.tar) from the spool, where its last eviction left
# it. HTCondor deletes the spool along with the job.
# Usage: rescue.sh, with lines of CLUSTER.PROC FOLDER on stdin
set -eu
spool=$(condor_config_val SPOOL)
if [ ! -x "$spool" ] || [ -n "${_condor_SCHEDD_HOST-}" ]; then
    ! grep -qs ON_EXIT_OR_EVICT submitted/job.sub ||
        echo "the schedd's spool cannot be read here. If an evicted job could not upload its" \
            "checkpoint itself, \`packjob retry\` goes on from an earlier one."
    [ -x "$spool" ] || exit 0
fi
while read -r job folder; do
    cluster=${job%.*} proc=${job#*.}
    spooled=$spool/$((cluster % 10000))/$((proc % 10000))/cluster$cluster.proc$proc.subproc0/baggage.tar
    if [ -s "$spooled" ] && [ -n "$(find "$spooled" -newer "$folder/baggage.tar")" ]; then
        cp -- "$spooled" "$folder/.baggage.tar"
        mv -f "$folder/.baggage.tar" "$folder/baggage.tar"
    fi
done
