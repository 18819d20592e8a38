#!/bin/sh
# Submits the batches of a pipeline as one DAG. It starts in the folder of the first.
# Usage: dagman.sh NAME BATCHES CONDOR_SUBMIT..., where BATCHES lists their folders
set -eu
name=$1 batches=$2 first=${2%% *} claim=$(readlink .handover)
shift 2
cd ..
dag=$first/htcondor/steps.dag
mkdir -p "${dag%/*}"

# Otherwise DAGMan refuses a run's folder that is in /tmp.
echo 'DAGMAN_USE_STRICT = 0' >"$dag.conf"
for batch in $batches; do
    [ "$batch" = "$first" ] || ln -s "$claim" "$batch/.handover" # as submit_once.sh would
    ln -sf "../$dag.dagman.log" "$batch/dagman.log"
    echo "INCLUDE $batch/submitted/nodes.dag"
done >"$dag"

condor_submit_dag -no_submit -batch-name "$name" -config "$dag.conf" \
    -insert_sub_file "$first/submitted/dagman.sub" "$dag" >/dev/null
exec "$@" "$dag.condor.sub"
