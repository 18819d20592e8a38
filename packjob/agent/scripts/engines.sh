#!/bin/sh
# Part of enter.sh: enters an unpacked image with Docker or Podman, where nothing else can.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

# The engine gets a copy of the system's files for the time of the job. The packages are bound.
enter_by_engine() {
    engine=$(command -v "$program_name") copy=packjob-job:$(date +%s)-$$
    output=$(tar -cf - -C "$root" --owner=0 --group=0 --exclude=./opt/env . |
        "$engine" import - "$copy" 2>&1) || fail "$program_name did not take the image: $output"
    trap '"$engine" rmi --force "$copy" >/dev/null 2>&1 || :; remove_private' EXIT

    for name in PATH HOME XDG_RUNTIME_DIR DOCKER_HOST DOCKER_CONTEXT CONTAINERS_CONF; do
        eval "[ -z \"\${$name-}\" ] || set_outside $name \"\$$name\""
    done
    add "$engine" run --rm --interactive --log-driver=none --network=host --read-only
    add --cap-drop=ALL --security-opt=no-new-privileges --workdir=/packjob
    [ "$program_name" = podman ] || add --init
    # A rootless engine's root is the user.
    case $engine_info in *rootless*) add --user=0:0 ;; *) add "--user=$(id -u):$(id -g)" ;; esac
    for group in $(id -G); do add "--group-add=$group"; done
    if [ "$tasks_per_node" = 1 ]; then
        add "--shm-size=$(($(stat -f -c '%b * %S' /dev/shm)))"
    else
        add --pid=host
    fi
    bind_by_engine "$root/opt/env" /opt/env ro
    bind_accounts bind_by_engine
    each_bind bind_by_engine
    for name in $given; do add "--env=$name"; done
    each_image_variable set_by_engine
    add "$copy"
}

set_by_engine() { add "--env=$1=$2"; }

bind_by_engine() {
    case $3 in
        dev) add "--device=$1" ;;
        ro) add "--mount=type=bind,$(mount_fields "$1" "$2"),readonly" ;;
        rw) add "--mount=type=bind,$(mount_fields "$1" "$2")" ;;
    esac
}
