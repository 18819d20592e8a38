#!/bin/sh
# The transfer pod's main process. It exits once no command has run in the pod for SECONDS.
# Usage: transfer_pod.sh SECONDS
trap exit TERM
idle=0
while [ "$idle" -lt "$1" ]; do
    sleep 5 &
    wait $!
    idle=$((idle + 5))
    # Each command touches this file as it starts. A long one, such as an upload, shows in /proc.
    ! rm /tmp/used 2>/dev/null || idle=0
    ! grep -qsa PACKJOB_ERRAND /proc/[0-9]*/environ || idle=0
done
