#!/bin/sh
# Keeps a batch's commands with the schedd that took it, whatever the user selects afterwards.
# Usage: schedd.sh note | schedd.sh run COMMAND...
set -fu
packjob_note=submitted/schedd.env

if [ "$1" = note ]; then
    {
        env | grep -iE '^(_condor_(SCHEDD|COLLECTOR|CONDOR_HOST|LOCAL_)[A-Z_]*|CONDOR_CONFIG)='
        # A site may also select the schedd in a file of the user's.
        if command -v condor_config_val >/dev/null; then
            echo "_condor_SCHEDD_HOST=$(condor_config_val SCHEDD_HOST 2>/dev/null)"
        fi
    } >"$packjob_note"
    exit
fi

shift
if [ -f "$packjob_note" ]; then
    # Those with which the user authenticates stay.
    for packjob_name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p' |
        grep -iE '^(_condor_|CONDOR_CONFIG$)' | grep -ivE '^_condor_(SEC|AUTH|KERBEROS|SCITOKENS)_'); do
        unset "$packjob_name"
    done
    while IFS= read -r packjob_setting; do
        export "${packjob_setting?}"
    done <"$packjob_note"
fi
exec "$@"
