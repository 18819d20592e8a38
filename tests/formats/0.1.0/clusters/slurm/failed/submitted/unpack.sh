#!/bin/sh
# Part of enter.sh: the node's cache of unpacked images.
# IMAGE/ holds `root`, `tools`, its `size` in MiB and, once it is whole, `ready`.
# IMAGE.lock is held by each job that uses it, and its date tells when one last did.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

# Sets `root` and `bwrap`.
unpack() {
    uid=$(id -u)
    cache=$node_cache/packjob-cache-$uid
    (umask 077 && mkdir -p -- "$cache") && [ "$(stat -c %u -- "$cache")" = "$uid" ] ||
        fail "the cache $cache on $(uname -n) cannot be made, or is not yours." \
            "Set node_cache in the site's file."
    exec 8>>"$cache/$image.lock"
    flock -s 8 || fail "$cache cannot be locked. Set node_cache to a disk of the node's own."
    touch -- "$cache/$image.lock"
    if [ ! -e "$cache/$image/ready" ]; then
        exec 7>>"$cache/filling"
        flock 7
        [ -e "$cache/$image/ready" ] || fill "$cache/$image"
        exec 7>&-
    fi
    root=$cache/$image/root
    bwrap=$cache/$image/tools/opt/env/bin/bwrap
}

# A cleaner of old files takes `ready`, which is never read, as soon as any other file. What
# is left is then written over, as is the work of a job that was killed.
fill() {
    [ ! -f "$blobs" ] || blobs=$(cat -- "$blobs")
    make_room
    mkdir -p -- "$1/root" "$1/tools"
    echo "$size_mib" >"$1/size"
    for layer in $layers; do extract "$layer" "$1/root"; done
    for layer in $tools; do extract "$layer" "$1/tools"; done
    : >"$1/ready"
}

extract() { # SHA256 FOLDER
    [ "$(sha256sum <"$blobs/$1")" = "$1  -" ] ||
        fail "the layer $1 is damaged or cannot be read on $(uname -n). Remove that file from" \
            "blobs/ in the site's store, and submit again."
    if ! told=$(umask 022 && tar -xzf - --no-same-owner -C "$2" <"$blobs/$1" 2>&1); then
        rm -rf -- "${cache:?}/$image"
        fail "the image cannot be unpacked in $cache on $(uname -n):" \
            "$(printf '%s\n' "$told" | head -n 1). Set node_cache to a disk with more room."
    fi
}

# Removes the images that no job is using, the longest unused first.
make_room() {
    [ "$size_mib" -le "$node_cache_mib" ] ||
        fail "the image takes $size_mib MiB, and a node's cache may hold only $node_cache_mib MiB." \
            "Raise node_cache_size in the site's file."
    # shellcheck disable=SC2045 # the names are hashes
    for lock in $(cd -- "$cache" && ls -tr -- *.lock); do
        ! has_room || return 0
        unused=$cache/${lock%.lock}
        flock -n "$cache/$lock" rm -rf -- "$unused/ready" "$unused" || :
    done
    has_room || fail "the cache $cache on $(uname -n) is full: the image takes $size_mib MiB," \
        "running jobs hold $held_mib of the $node_cache_mib allowed, and the disk has $free_mib" \
        "free. Raise node_cache_size, or set node_cache to a larger disk, in the site's file."
}

has_room() {
    held_mib=0
    for note in "$cache"/*/size; do
        [ "$note" = "$cache/$image/size" ] || [ ! -s "$note" ] ||
            held_mib=$((held_mib + $(cat -- "$note")))
    done
    free_mib=$(($(stat -f -c '%a * %S' -- "$cache") >> 20))
    [ $((held_mib + size_mib)) -le "$node_cache_mib" ] && [ "$size_mib" -le "$free_mib" ]
}
