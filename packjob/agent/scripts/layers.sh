#!/bin/sh
# Part of enter.sh: unpacks layers side by side into the node's cache, reading each of them once.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

MAX_WORKERS=8
AGAIN=85 # asks the scheduler for another start
NOT_UNPACKED='tar did not unpack the layer'

# Unpacks those in `missing`, which has SHA256:MIB for each, the largest first.
unpack_missing() {
    [ ! -f "$blobs" ] || blobs=$(cat -- "$blobs")
    output=$(mkdir -p -- "$cache/layers" 2>&1) || cannot_unpack "$output"
    programs=''
    for sized in $missing; do
        [ "${sized%:*}" != "$fast_tools" ] || check_unpacked "$(claim_and_unpack "$sized")"
    done
    [ -z "$fast_tools" ] || choose_programs "$cache/layers/$fast_tools/root/opt/env/bin"
    check_unpacked "$(
        workers=$(($(nproc) + 1))
        for _ in $(seq $((workers < MAX_WORKERS ? workers : MAX_WORKERS))); do
            # shellcheck disable=SC2086 # a list
            claim_and_unpack $missing &
        done
        wait
    )"
}

# igzip and OpenSSL take the place of the slower gzip and sha256sum, if they run on this node.
choose_programs() { # FOLDER
    if { "$1/igzip" --version && "$1/openssl" version; } >/dev/null 2>&1; then programs=$1; fi
}

inflate() { if [ -n "$programs" ]; then "$programs/igzip" -dc; else gzip -dc; fi; }

digest() {
    if [ -n "$programs" ]; then
        OPENSSL_CONF=/dev/null "$programs/openssl" dgst -sha256 -r | sed 's/ .*/  -/'
    else
        sha256sum
    fi
}

# Unpacks each layer whose folder this worker is the first to make. It prints the first failure.
claim_and_unpack() { # SHA256:MIB...
    for sized; do
        folder=$cache/layers/${sized%:*}
        if ! output=$(mkdir -- "$folder" 2>&1); then
            [ -d "$folder" ] && continue
        elif output=$(unpack_layer "${sized%:*}" "${sized#*:}" "$folder" 2>&1); then
            report_progress "$(unpacked_percent)"
            continue
        fi
        rm -rf -- "${folder:?}/root"
        printf '%s\n' "$output"
        return
    done
}

unpack_layer() { # SHA256 MIB FOLDER
    umask 022
    mkdir -- "$3/root" && echo "$2" >"$3/size" || return
    # All of it is read even if tar fails, so the hash tells a damaged layer from a full disk.
    told=$({
        {
            read_layer "$1" | tee /dev/fd/3 | {
                inflate | tar -xB -b 512 -f - --no-same-owner -C "$3/root" || echo "$NOT_UNPACKED"
                cat >/dev/null
            } >&2
        } 3>&1 | digest
    } 2>&1)
    case $told in *"$1  -"*) ;; *) echo "damaged $1" && return 1 ;; esac
    case $told in *"$NOT_UNPACKED"*) echo "$told" && return 1 ;; esac
    mark_ready "$3"
}

read_layer() { # SHA256
    for place in "$blobs" ${staging:+"$staging"}; do
        [ ! -r "$place/$1" ] || { dd bs=4M status=none <"$place/$1"; return; }
    done
    [ -z "$remote" ] || bash "$here/$remote" get "$remote_blobs/$1"
}

check_unpacked() { # THE_WORKERS_OUTPUT
    [ -n "$1" ] || return 0
    layer=$(printf '%s\n' "$1" | sed -n '/^damaged /{s///p;q;}')
    [ -n "$layer" ] || cannot_unpack "$1"
    if [ -n "$remote_blobs" ] && [ "${PACKJOB_RESTARTS-0}" = 0 ]; then
        echo "packjob: $(uname -n) could not fetch a layer, so the job starts again with all of" \
            "them sent to it. If that happens each time, set htcondor.transfer_layers to all." >&2
        exit $AGAIN
    fi
    fail "the layer $layer is damaged or cannot be read on $(uname -n). Remove that file from" \
        "blobs/ in the site's store${staging:+ and from $staging}, and submit again."
}

unpacked_percent() {
    done_mib=0
    for each in $missing; do
        [ ! -e "$cache/layers/${each%:*}/ready" ] || done_mib=$((done_mib + ${each#*:}))
    done
    echo $((done_mib * 100 / needed_mib))
}

# Tells `packjob status` how far the unpacking is, or without an argument that it has ended.
# Of several tasks only the first reports, so that many nodes do not write to one shared folder.
report_progress() { # [PERCENT]
    [ "$is_first_task" = yes ] || return 0
    line=${1:+$((attempt + ${PACKJOB_RESTARTS-0})) $1}
    {
        if [ -n "$remote" ]; then
            bash "$here/$remote" put .unpacking "$line"
        elif [ -z "$line" ]; then
            rm -f .unpacking
        else
            echo "$line" >.unpacking
        fi
    } >/dev/null 2>&1 || :
}
