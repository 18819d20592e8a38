#!/bin/sh
# Part of enter.sh: the programs that can make the sandbox.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

# Sets `way`.
choose_way() {
    way=apptainer variable_prefix=APPTAINERENV_
    if [ "$runtime" = apptainer ]; then
        apptainer=$(command -v apptainer) || fail "there is no apptainer on the PATH of" \
            "$(uname -n). Load it in a wrapper of the isolate stage, or use --runtime isolate."
    elif [ "$runtime" = docker ]; then
        way=docker variable_prefix=
    elif obstacle=$(env -i "$bwrap" --unshare-user --unshare-pid --ro-bind / / --proc /proc \
        "$bwrap" --version 2>&1); then
        way=bubblewrap variable_prefix=
    elif apptainer=$(command -v apptainer); then
        echo "packjob: bubblewrap cannot start on $(uname -n) ($obstacle), so Apptainer" \
            "isolates the job." >&2
    else
        fail "no way of isolating the job works on $(uname -n): there is no apptainer, and" \
            "bubblewrap cannot start ($obstacle). Ask the admin for user namespaces or Apptainer."
    fi
}

# The scheduler has started this script in the image, where nothing can be bound.
enter_by_docker() {
    set_outside PACKJOB_SIGNALS "$private/tmp/.signals"
    set_outside PACKJOB_HIDDEN ''
    set_outside PACKJOB_TMPDIR "$private/tmp" # a socket's path has to be short
    each_image_variable set_outside
    setsid='' # an image need not have that program
    add /opt/env/bin/python -ISc \
        'import os, sys; os.setsid(); os.chdir("scratch"); os.execv(sys.argv[1], sys.argv[1:])'
}

enter_by_bubblewrap() {
    add "$bwrap" --die-with-parent --unshare-user --cap-drop ALL
    # MPI tells a node's tasks apart by their process ids.
    [ "$tasks_per_node" != 1 ] || add --unshare-pid --unshare-ipc
    lacking=
    each_bind note_if_lacking
    show_root ''
    add --proc /proc --ro-bind /sys /sys --dev /dev --perms 1777 --tmpfs /dev/shm
    # The root is read-only, and the agent adds the job's user to these.
    cp -- "$root/etc/passwd" "$root/etc/group" "$private"
    add --bind "$private/passwd" /etc/passwd --bind "$private/group" /etc/group
    each_bind bind_by_bubblewrap
    each_image_variable set_by_bubblewrap
    add_options
    add --remount-ro / --chdir /packjob --
}

set_by_bubblewrap() { add --setenv "$1" "$2"; }

bind_by_bubblewrap() {
    case $3 in
        ro) add --ro-bind "$1" "$2" ;;
        rw) add --bind "$1" "$2" ;;
        dev) add --dev-bind "$1" "$2" ;;
    esac
}

note_if_lacking() {
    target=$2 top=${2#/}
    top=/${top%%/*}
    # Such as /lib, which is a link to usr/lib.
    [ ! -L "$root$top" ] || target=/$(readlink -- "$root$top")${2#"$top"}
    [ -e "$root$target" ] || lacking="$lacking:$target"
}

# Shows a folder of the image entry by entry, which leaves room for mount points that it lacks.
show_root() { # FOLDER
    for source in "$root$1"/* "$root$1"/.[!.]*; do
        path=${source#"$root"}
        case $path in /dev | /proc | /sys) continue ;; esac
        if [ -L "$source" ]; then
            add --symlink "$(readlink -- "$source")" "$path"
        elif [ "${lacking#*":$path/"}" != "$lacking" ]; then
            add --dir "$path"
            show_root "$path"
        elif [ -e "$source" ]; then
            add --ro-bind "$source" "$path"
        fi
    done
}

enter_by_apptainer() {
    set_outside PATH "$PATH"
    set_outside APPTAINER_TMPDIR "$private"
    set_outside APPTAINER_CONFIGDIR "$private/apptainer"
    add "$apptainer" --silent exec --contain --cleanenv --no-eval --pwd /packjob
    add --no-mount home,cwd,hostfs,bind-paths
    [ "$tasks_per_node" != 1 ] || add --pid --ipc
    [ -w /dev/fuse ] || add --unsquash
    each_bind bind_by_apptainer
    each_image_variable pass
    # Those of the isolate runtime are bubblewrap's.
    [ "$runtime" != apptainer ] || add_options
    add "$root"
}

bind_by_apptainer() {
    fields=$(printf '%s\n' "source=$1" "destination=$2" | sed 's/"/""/g; s/.*/"&"/' | tr '\n' ,)
    if [ "$3" = ro ]; then add --mount "${fields}ro"; else add --mount "${fields%,}"; fi
}
