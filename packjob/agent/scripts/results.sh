#!/bin/sh
# Part of enter.sh: handles the results that the agent cannot, because it is confined to the image.
# Each function has a Python counterpart, and one test holds the two to the same behaviour.
# shellcheck disable=SC2154 # the parts of enter.sh share their variables

# Ends the unit with an exit record in the agent's format, when the agent cannot be started.
fail() {
    printf 'packjob: %s\n' "$*" >&2
    results=$scratch/results
    [ "$is_in_place" = no ] || results=.
    mkdir -p -- "$results"
    cause=$(printf %s "$*" | tr -s '\001-\037' ' ' | sed 's/[\\"]/\\&/g')
    draft=$results/.exit.$(uname -n).$$ now=$(date +%s)
    printf '{"version": 1, "unit": %s, "attempt": %s, "exit_code": 125, "problem": "%s",
 "host": "%s", "started": %s, "ended": %s, "repeat": %s, "task": 0}\n' \
        "${unit_json:-\"${PACKJOB_UNIT-}\"}" $((attempt + ${PACKJOB_RESTARTS-0})) "$cause" \
        "$(uname -n)" "$now" "$now" "${PACKJOB_REPEAT-0}" >"$draft"
    mv -f -- "$draft" "$results/exit.json"
    exit 125
}

# Moves the results up beside the logs, the exit record last, and removes the scratch folder.
# Files that the user has fetched already stay, and so do those that the agent could not gather:
# `packjob fetch` merges them. The paths are relative, because the project may have been renamed.
deliver() {
    [ ! -e .received ] || rm -rf .received || :
    for result in scratch/results/*; do
        [ "${result##*/}" = exit.json ] || move_up "$result"
    done
    move_up scratch/results/exit.json
    [ -e exit.json ] && [ ! -e scratch/notes/before ] || return 0
    for part in scratch/* scratch/.[!.]*; do
        [ "$part" = scratch/results ] || rm -rf -- "$part" 2>/dev/null ||
            { chmod -R u+rwX -- "$part" && rm -rf -- "$part"; } || :
    done
    rmdir -- scratch/results scratch 2>/dev/null || :
}

move_up() { [ ! -e "$1" ] || [ -e "${1##*/}" ] || mv -- "$1" .; }
