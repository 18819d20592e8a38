#!/bin/sh
# The group coordinator, which runs on the access point beside a cluster of replicas. It lets a
# group's leader start, gives the other replicas the leader's address, and removes the jobs that an
# ended group leaves in the queue. Groups with equal requests start one at a time, or their leaders
# could fill the pool. It keeps no state, so HTCondor may restart it.
# Usage: coordinator.sh AT_ONCE, where 0 is no limit
set -u
at_once=$1 log=htcondor.log

# Prints ACTION PROC [FOLDER] lines. JobStatus is 1 when idle, 2 when running and 5 when held.
decide() {
    sort -n | awk -v at_once="$at_once" '
        { proc = $1; status = $2; started = $3 > 0; leader = $4; is_blocked = $5 == "none"; kind = $6 }
        proc == leader {
            is_waiting = (status == 1 || status == 5) && !started
            is_alive[proc] = is_waiting || status == 2 || status >= 6
            is_running[proc] = status == 2
            if (status == 1 && started) print "evicted", proc
            if (is_blocked && status == 1 && !(kind in next_up)) { next_up[kind] = proc; kinds[++count] = kind }
            if (!is_blocked && is_alive[proc]) active++
            if (!is_blocked && status == 1) is_forming[kind] = 1
            next
        }
        !is_alive[leader] && (status == 1 || status == 5) { print "remove", proc }
        is_running[leader] && status == 5 { print "held", proc; if (!started) print "remove", leader }
        is_running[leader] && status == 1 && !started {
            is_forming[kind] = 1
            if (is_blocked && !announced[leader]++) print "announce", leader, substr($0, index($0, "/"))
        }
        END {
            for (n = 1; n <= count; n++)
                if (!is_forming[kinds[n]] && (!at_once || active++ < at_once)) print "open", next_up[kinds[n]]
        }
    '
}

# A job cannot start while its attribute PackjobMeeting is "none".
let_start() { # CONSTRAINT LEADER_ADDRESS
    condor_qedit -constraint "ClusterId == $cluster && $1" PackjobMeeting "\"$2\"" &&
        condor_reschedule
}

act() { # ACTION PROC FOLDER
    case $1 in
        open) let_start "ProcId == $2" here ;;
        announce)
            address=$(sed -n '/^packjob: the group meets at [0-9.:]*$/{s/.* //p;q;}' "$3/stderr")
            [ -z "$address" ] || let_start "PackjobLeader == $2 && JobStatus == 1" "$address"
            ;;
        evicted) condor_rm -reason 'packjob: its machine was taken from it' "$cluster.$2" ;;
        # A job that is removed while its hold is still stopping it leaves no hold in the log.
        held) condor_rm -reason "packjob: held: $(condor_q "$cluster.$2" -af HoldReason)" "$cluster.$2" ;;
        remove) condor_rm -reason 'packjob: its group has ended' "$cluster.$2" ;;
    esac
}

# The schedd is asked only when the log has grown, and once a minute.
wait_for_log() {
    for _ in $(seq 60); do
        sleep 1
        [ "$(wc -c <"$log")" = "$size" ] || return 0
    done
}

# Wait for the replicas. This job is submitted before them, so that they never lack a coordinator.
for _ in $(seq 600); do
    cluster=$(sed -n '1s/^[0-9]* (0*\([0-9]*\)\..*/\1/p' "$log" 2>/dev/null)
    [ -z "$cluster" ] && [ -d submitted ] || break
    sleep 1
done

while [ -n "$cluster" ]; do
    size=$(wc -c <"$log") actions=
    if jobs=$(condor_q "$cluster" -af ProcId JobStatus 'NumJobStarts ?: 0' PackjobLeader \
        PackjobMeeting 'PackjobPart ?: 0' Iwd); then
        [ -n "$jobs" ] || [ -n "$(condor_q -factory "$cluster" -af ClusterId)" ] || break
        actions=$(printf '%s\n' "$jobs" | decide)
        printf '%s\n' "$actions" | while read -r action proc folder; do
            act "$action" "$proc" "$folder"
        done
    fi
    if [ -n "$actions" ]; then sleep 2; else wait_for_log; fi
done
