#!/bin/sh
# Submits the rest of a sweep as the site's limit on queued jobs leaves room. It submits what fits
# now, and goes on in the background. Starting it again is safe, since it claims each submission.
# Usage: backlog.sh FIRST AT_ONCE MAX_QUEUED PAUSE_S SBATCH..., where 0 stands for no limit
set -u
first=$1 at_once=$2 max_queued=$3 pause_s=$4
shift 4
state=slurm/backlog me="$(uname -n) $$" size=1000000
earlier=$(cat submitted/earlier-batches 2>/dev/null)
AT_THE_LIMIT='MaxSubmit|submit limit|too many (simultaneous )?jobs|Unable to contact'

is_running_elsewhere() {
    read -r host pid _ <$state.alive || return
    [ "$host" != "$(uname -n)" ] || kill -0 "$pid" || return
    [ -n "$(find $state.alive -mmin "-$((pause_s / 20 + 5))")" ]
} 2>/dev/null

stop() { printf '%s\n' "$1" >>$state.stopped && exit; }

at_most() { [ "$room" -le "$1" ] || room=$1; }

# Sets `room` to what the limits that packjob knows allow. Slurm reports its own by refusing.
count_room() {
    room=$size
    [ "$at_once$max_queued" != 00 ] || return 0
    listing=$(squeue --me --noheader --array --format=%Z) || return
    [ "$max_queued" = 0 ] || at_most $((max_queued - $(printf %s "$listing" | grep -c '')))
    [ "$at_once" = 0 ] || at_most $((at_once - $(printf %s "$listing" | grep -cxF "$(pwd -P)")))
}

# Sets `position` to the first unit that has no job, and the others to its line of the arrays.
find_next() {
    position=$(tail -n 1 $state | { read -r start count _ && echo $((start + count)); }) ||
        position=$first
    while read -r start count script offset _ indexes; do
        [ "$position" -ge $((start + count)) ] || return 0
    done <submitted/arrays
    return 1
}

# Slurm cannot be told of a job that is not submitted yet, or that it has forgotten. So a step waits
# here, and takes up none of the room that the earlier steps need.
has_to_wait() {
    [ -n "$earlier" ] && [ ! -e $state.stopped ] || return
    for batch in $earlier; do
        there=../$batch/$state
        [ ! -e "$there.start" ] || [ -e "$there.ended" ] || [ -e "$there.stopped" ] || return 0
        listing=$(squeue --me --noheader --format=%Z) || return 0
        ! printf '%s\n' "$listing" | grep -qxF "$(cd "../$batch" && pwd -P)" || return 0
    done
    earlier=''
    sh submitted/receive.sh blocked >>withdrawn
    ! grep -qxF '*' withdrawn || stop 'an earlier step did not finish'
    return 1
}

# Returns when nothing more fits, and exits when nothing is left.
submit_what_fits() { # SBATCH...
    ! has_to_wait || return
    while [ ! -e $state.stopped ] && find_next; do
        count_room || return
        at_most $((start + count - position))
        [ "$room" -gt 0 ] || return
        if ! ln -s "$room" "$state.$position"; then
            [ -z "$(find "$state.$position" -mmin +10)" ] || stop 'its submission was interrupted'
            return
        fi
        output=$("$@" ${indexes:+"--array=0-$((room - 1))"} "$script" $((offset + position - start)) 2>&1)
        id=$(printf '%s\n' "$output" | sed -n 's/.*Submitted batch job \([0-9]*\)/\1/p' | tail -n 1)
        [ -n "$id" ] || id=$(printf '%s\n' "$output" | grep -xE '[0-9]+(;.*)?' | tail -n 1)
        if [ -n "$id" ]; then
            echo "$position $room $id" | sed 's/ on cluster /;/' >>$state
            size=$((room * 2))
        else
            printf '%s\n' "$output" | grep -qiE "$AT_THE_LIMIT" || stop "$output"
            rm "$state.$position"
            [ "$room" -gt 1 ] || return
            size=$((room / 2))
        fi
    done
    : >$state.ended
    exit 0
} </dev/null

! is_running_elsewhere || exit 0
trap '' HUP PIPE
: >>$state
echo "$me" >$state.alive
submit_what_fits "$@"
(
    while sleep "$pause_s" && [ "$(cut -d ' ' -f 1,3 $state.alive)" = "$me" ] && touch $state.alive; do
        submit_what_fits "$@"
    done
) </dev/null >/dev/null 2>&1 &
echo "$(uname -n) $! $$" >$state.alive
