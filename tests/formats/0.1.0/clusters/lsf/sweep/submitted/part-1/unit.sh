#!/bin/sh
# Part of a sweep's batch script: goes to its unit's folder, where it is a job like any other.
# Arguments: PART UNITS_FOLDER WAY_BACK_TO_PART LINE, where LINE is the unit's in PART's list.
PACKJOB_UNIT=$(sed -n "$4{p;q;}" "$1/units.tsv" | cut -f 1)
export PACKJOB_UNIT
mkdir -p "$2/${PACKJOB_UNIT:?}" && cd -P "$2/$PACKJOB_UNIT" && ln -sfn "$3" submitted || exit
exec >>stdout 2>>stderr
