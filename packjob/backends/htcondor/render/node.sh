#!/bin/sh
# Runs on the access point before and after a node's job, in the folder of its batch.
# Usage: node.sh pre UNIT POSITION [BATCH...] | node.sh post UNIT
# Each BATCH is in another DAG, which may still run a unit that this one needs.
set -u
action=$1 unit=$2 receive=$PWD/submitted/receive.sh

if [ "$action" = post ]; then
    sh "$receive" is-done "../units/$unit" || exit
    rm -rf "../units/$unit/.received"
    exit 0
fi

! grep -qsw -- "$3" htcondor.cancelled || exit
shift 3
code=1
for batch; do
    log=$(readlink "../$batch/dagman.log")
    [ ! -e "../$batch/${log%.dagman.log}.lock" ] || code=75
done
cd "../units/$unit" && PACKJOB_UNIT=$unit sh "$receive" || exit "$code"
