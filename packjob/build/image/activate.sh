#!/bin/bash
# Runs a command as `conda activate` and `nix develop` would: after the packages' scripts and hook.
# The agent is let through, and calls this itself once the job has its folder and its HOME.
if [[ -z ${PACKJOB_ACTIVATED-} && $* != */agent.pyz\ */task.json ]]; then
    export PACKJOB_ACTIVATED=1
    packjob_command=("$@")
    for packjob_script in /opt/env/etc/conda/activate.d/*.sh; do
        set --
        # shellcheck source=/dev/null
        [ ! -f "$packjob_script" ] || . "$packjob_script" >&2
    done
    eval "${shellHook-}" >&2
    set -- "${packjob_command[@]}"
fi
exec "$@"
