#!/bin/sh
# Sends a batch's commands to the schedd that took it, whatever the user selects afterwards.
# Usage: schedd.sh record | schedd.sh run COMMAND...
set -fu
packjob_saved=submitted/schedd.env

if [ "$1" = record ]; then
    {
        env | grep -iE '^(_condor_(SCHEDD|COLLECTOR|CONDOR_HOST|LOCAL_)[A-Z_]*|CONDOR_CONFIG)='
        # A site may also select the schedd in the user's configuration file.
        if command -v condor_config_val >/dev/null; then
            echo "_condor_SCHEDD_HOST=$(condor_config_val SCHEDD_HOST 2>/dev/null)"
        fi
    } >"$packjob_saved"
    exit
fi

shift
if [ -f "$packjob_saved" ]; then
    # Keep the variables with which the user authenticates.
    for packjob_name in $(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p' |
        grep -iE '^(_condor_|CONDOR_CONFIG$)' | grep -ivE '^_condor_(SEC|AUTH|KERBEROS|SCITOKENS)_'); do
        unset "$packjob_name"
    done
    while IFS= read -r packjob_setting; do
        export "${packjob_setting?}"
    done <"$packjob_saved"
fi
exec "$@"
