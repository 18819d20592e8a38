#!/bin/sh
# Sourced by a sweep's batch script: changes to the unit's folder, and logs there.
# Arguments: PART UNITS_FOLDER PATH_FROM_UNIT_TO_PART LINE, where LINE is that of PART/units.tsv.
PACKJOB_UNIT=$(sed -n "$4{p;q;}" "$1/units.tsv" | cut -f 1)
export PACKJOB_UNIT
! grep -qsxF -- "$PACKJOB_UNIT" withdrawn || exit 0 # cancelled before its job was submitted
mkdir -p "$2/${PACKJOB_UNIT:?}" && cd -P "$2/$PACKJOB_UNIT" && ln -sfn "$3" submitted || exit
exec >>stdout 2>>stderr
