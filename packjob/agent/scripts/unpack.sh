#!/bin/sh
# Part of enter.sh: manages the node's cache of unpacked layers and images.
# layers/SHA256/ holds a layer's `root`. IMAGE/ holds `root` and `tools`, whose files are hard links
# to those of its `layers`. Both have their own `size` in MiB and, once complete, `ready`.
# IMAGE.lock is held by each job that uses the image, and its mtime is the time of the last use.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

# Sets `root` and `bwrap`.
unpack() {
    open_cache
    # systemd-tmpfiles leaves a locked folder alone.
    exec 7<"$cache" 8>>"$cache/$image.lock"
    { flock -s 8 && flock -s 7; } ||
        fail "$cache cannot be locked. Set node_cache to a local disk of the node."
    touch -- "$cache/$image.lock"
    if ! is_whole "$cache/$image"; then
        (
            # shellcheck disable=SC2086 # a list of names; the agent gets the signal afterwards
            trap '' $SIGNALS
            # On HTCondor the agent has to hand a checkpoint back, and in a group to close it.
            if [ "$is_in_place" = yes ] && [ "$tasks" = 1 ]; then trap 'exit 143' TERM; fi
            trap 'report_progress' EXIT
            report_progress 0
            exec 7>"$cache/filling"
            flock 7
            is_whole "$cache/$image" || fill "$cache/$image"
        )
    fi
    keep_fresh "$cache/$image" 2>/dev/null || :
    root=$cache/$image/root
    bwrap=$cache/$image/tools/opt/env/bin/bwrap
}

# A cleaner of old files changes the count of files, and a write changes the newest time.
measure() { (cd -- "$1" && du -sl --inodes --time --time-style=+%s.%N -- */); }

is_whole() { [ -s "$1/ready" ] && [ "$(measure "$1" 2>&1)" = "$(cat -- "$1/ready")" ]; }

mark_ready() { measure "$1" >"$1/ready"; }

# Once a day, so that a cleaner that goes by the last access takes nothing from a running job.
keep_fresh() {
    [ -z "$(find "$1/ready" -mtime +0)" ] || { touch -- "$1/ready" && find "$1" -exec touch -ah {} +; }
}

# A damaged image is repaired in place, because other jobs may be running in it.
fill() { # FOLDER
    missing='' needed_mib=0
    for sized in $sized_layers; do
        is_whole "$cache/layers/${sized%:*}" && continue
        rm -rf -- "$cache/layers/${sized%:*}"
        missing="$missing $sized" needed_mib=$((needed_mib + ${sized#*:}))
    done
    make_room
    unpack_missing
    output=$(assemble "$1" 2>&1) || cannot_unpack "$output"
}

assemble() { # FOLDER
    umask 022
    own_mib=0
    rm -f -- "$1/ready" && mkdir -p -- "$1/root" "$1/tools" || return
    echo "$sized_layers" >"$1/layers" || return
    for layer in $layers; do link_layer "$layer" "$1/root" || return; done
    for layer in $tools; do link_layer "$layer" "$1/tools" || return; done
    echo "$own_mib" >"$1/size" && mark_ready "$1"
}

# A layer is copied if the disk has no hard links, or if it replaces a folder or a link to one.
link_layer() { # SHA256 FOLDER
    cp -alf -- "$cache/layers/$1/root/." "$2" 2>/dev/null && return
    own_mib=$((own_mib + $(cat -- "$cache/layers/$1/size")))
    tar -cf - -C "$cache/layers/$1/root" . | tar -xf - --no-same-owner -C "$2"
}

cannot_unpack() { # OUTPUT
    fail "the image cannot be unpacked in $cache on $(uname -n):" \
        "$(printf '%s\n' "$1" | head -n 1). Set node_cache to a disk with more room."
}

# Removes the images that no job is using, the least recently used first, and their layers.
# If it can, it leaves a tenth of the disk or 5 GiB to others.
make_room() {
    [ "$size_mib" -le "$node_cache_mib" ] ||
        fail "the image takes $size_mib MiB, and a node's cache may hold only $node_cache_mib MiB." \
            "Raise node_cache_size in the site's file."
    spare_mib=$(($(stat -f -c '%b * %S' -- "$cache") / 10 >> 20))
    [ "$spare_mib" -le 5120 ] || spare_mib=5120
    # A cleaner may have removed an image's lock.
    for name in $(cd -- "$cache" && ls -tr -- *.lock && ls); do
        ! has_room "$spare_mib" || return 0
        unused=$cache/${name%.lock}
        if [ -d "$unused" ] && [ "$name" != layers ]; then
            flock -n "$unused.lock" rm -rf -- "$unused/ready" "$unused" || :
        fi
        remove_unused_layers
    done
    has_room 0 || fail "the cache $cache on $(uname -n) is full: the image needs $needed_mib MiB" \
        "more, running jobs hold $held_mib of the $node_cache_mib allowed, and the disk has" \
        "$free_mib free. Raise node_cache_size, or set node_cache to a larger disk, in the site's file."
}

remove_unused_layers() {
    used="$sized_layers $(cat -- "$cache"/*/layers 2>/dev/null || :)"
    for folder in "$cache"/layers/*; do
        case $used in *"${folder##*/}:"*) ;; *) rm -rf -- "$folder/ready" "$folder" ;; esac
    done
}

has_room() { # SPARE_MIB
    measure_room "$cache"
    [ $((held_mib + needed_mib)) -le "$node_cache_mib" ] && [ $((needed_mib + $1)) -le "$free_mib" ]
}

# Sets `held_mib` and `free_mib`.
measure_room() { # CACHE
    held_mib=0 free_mib=$(($(stat -f -c '%a * %S' -- "${1%/*}/") >> 20))
    for size_file in "$1"/*/size "$1"/layers/*/size; do
        [ -s "$size_file" ] && read -r mib <"$size_file" && held_mib=$((held_mib + mib)) || :
    done
}
