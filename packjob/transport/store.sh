#!/bin/sh
# Manages a site's store. It is sent with each call, so that nothing has to be installed there.
# Usage: store.sh ACTION FOLDER [ARGUMENT...]
set -eu

action=$1
folder=$2
shift 2
case $folder in
    \~) folder=$HOME ;;
    \~/*) folder=$HOME/${folder#??} ;;
esac

start_temporary() {
    umask 077
    mkdir -p -- "$folder/blobs"
    temporary=$folder/blobs/.draft.$(uname -n).$$
    trap 'rm -f -- "$temporary"' EXIT
    trap 'exit 1' HUP PIPE TERM
}

# A blob is hashed again only if its size or its time has changed since the last check.
stamp() { stat -c '%s %y' -- "$folder/blobs/$1" 2>/dev/null; }

mark_checked() {
    (umask 077 && mkdir -p -- "$folder/checked" && stamp "$1" >"$folder/checked/$1") 2>/dev/null || :
}

is_intact() {
    now=$(stamp "$1") || return 1
    [ -f "$folder/checked/$1" ] && read -r checked <"$folder/checked/$1" && [ "$checked" = "$now" ] &&
        return
    [ "$(sha256sum <"$folder/blobs/$1")" = "$1  -" ] && mark_checked "$1"
}

case $action in
    run) # COMMAND...
        cd -- "$folder" || exit 1
        exec "$@"
        ;;
    run-if-there) # COMMAND...
        [ ! -d "$folder" ] || { cd -- "$folder" && exec "$@"; }
        ;;
    room) # prints what each tool knows of the room left
        until [ -d "$folder" ]; do folder=$(dirname -- "$folder"); done
        exec 2>/dev/null
        set +e
        echo '=df' && df --output=used,avail -k -- "$folder"
        echo '=quota'
        case $(df --output=fstype -- "$folder" | tail -n 1) in
            lustre) timeout 10 lfs quota -q -u "$(id -un)" "$folder" ;;
            afs) echo '=afs' && timeout 10 fs listquota "$folder" ;;
            *) timeout 10 quota -w -f "$(df --output=target -- "$folder" | tail -n 1)" ;;
        esac
        exit 0
        ;;
    read) # NAME START COUNT
        if [ -f "$folder/$1" ]; then tail -c "+$(($2 + 1))" -- "$folder/$1" | head -c "$3"; fi
        ;;
    read-all) # with names on stdin; prints each one and its content, with a NUL after both
        cd -- "$folder" && LC_ALL=C xargs -d '\n' grep -sazHZ '' --
        ;;
    missing) # SHA256...; prints those that are missing or damaged, with the bytes that have arrived
        for sha256; do
            is_intact "$sha256" ||
                echo "$sha256 $(stat -c %s -- "$folder/blobs/.partial.$sha256" 2>/dev/null || echo 0)"
        done
        ;;
    put) # SHA256 SIZE OFFSET, with the content from there on stdin; prints a word if it is damaged
        start_temporary
        find "$folder/blobs" -name '.partial.*' ! -name "*.$1" -mtime +7 -delete 2>/dev/null || :
        # Two uploads of one blob write the same bytes to the same places, so they need no lock.
        partial=$folder/blobs/.partial.$1
        dd of="$partial" bs=1M seek="$3" oflag=seek_bytes conv=notrunc status=none ||
            exit $(($? > 128 ? 1 : 3)) # 3: it was no signal, so the write failed
        size=$(stat -c %s -- "$partial" 2>/dev/null) || size=$2
        [ "$size" -ge "$2" ] || { echo "the upload was cut short" >&2 && exit 1; }
        if mv -f -- "$partial" "$temporary" 2>/dev/null && [ "$(sha256sum <"$temporary")" = "$1  -" ]; then
            mv -f -- "$temporary" "$folder/blobs/$1"
            mark_checked "$1"
        else
            is_intact "$1" || echo damaged
        fi
        ;;
    discard-partial) # SHA256...
        for sha256; do rm -f -- "$folder/blobs/.partial.$sha256"; done
        ;;
    archive) # FOLDER PATH; prints the archive's sha256 and size
        start_temporary
        tar -cf - -C "$1" --sort=name --owner=0 --group=0 --numeric-owner --format=posix \
            --pax-option='exthdr.name=%d/PaxHeaders/%f,delete=atime,delete=ctime' \
            --no-unquote -- "$2" >"$temporary"
        sha256=$(sha256sum <"$temporary")
        echo "${sha256%% *} $(wc -c <"$temporary")"
        mv -f -- "$temporary" "$folder/blobs/${sha256%% *}"
        mark_checked "${sha256%% *}"
        ;;
    unpack-run) # RUN SHA256..., with a tar file on stdin; prints if those are there, and the folder
        umask 077
        mkdir -p -- "$folder/runs/$1"
        cd -- "$folder/runs/$1"
        tar -xmf -
        shift
        if (cd ../../blobs && ls -- "$@") >/dev/null 2>&1; then echo present; else echo absent; fi
        pwd
        ;;
    discard)
        rm -rf -- "$folder"
        ;;
esac
