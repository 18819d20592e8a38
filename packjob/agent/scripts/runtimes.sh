#!/bin/sh
# Part of enter.sh: builds the command line of each sandbox program.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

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
    # Tasks on one node share these namespaces, because MPI identifies them by process id.
    [ "$tasks_per_node" != 1 ] || add --unshare-pid --unshare-ipc
    missing=
    each_bind record_if_missing
    bind_root ''
    add --proc /proc --ro-bind /sys /sys --dev /dev --perms 1777 --tmpfs /dev/shm
    bind_accounts bind_by_bubblewrap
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

record_if_missing() {
    target=$2 top=${2#/}
    top=/${top%%/*}
    # Such as /lib, which is a link to usr/lib.
    [ ! -L "$root$top" ] || target=/$(readlink -- "$root$top")${2#"$top"}
    [ -e "$root$target" ] || missing="$missing:$target"
}

# Binds a folder of the image entry by entry, so that missing mount points can be added.
bind_root() { # FOLDER
    for source in "$root$1"/* "$root$1"/.[!.]*; do
        path=${source#"$root"}
        case $path in /dev | /proc | /sys) continue ;; esac
        if [ -L "$source" ]; then
            add --symlink "$(readlink -- "$source")" "$path"
        elif [ "${missing#*":$path/"}" != "$missing" ]; then
            add --dir "$path"
            bind_root "$path"
        elif [ -e "$source" ]; then
            add --ro-bind "$source" "$path"
        fi
    done
}

enter_by_apptainer() {
    set_outside PATH "$PATH"
    set_outside "${settings_prefix}_TMPDIR" "$private"
    set_outside "${settings_prefix}_CONFIGDIR" "$private/apptainer"
    add "$apptainer" --silent exec --contain --cleanenv --pwd /packjob
    [ "$evaluates_variables" = yes ] || add --no-eval
    add --no-mount home,cwd,hostfs,bind-paths
    [ "$tasks_per_node" != 1 ] || add --pid --ipc
    [ -w /dev/fuse ] || [ "$program_name" != Apptainer ] || add --unsquash
    each_bind bind_by_apptainer
    each_image_variable pass
    # The isolate runtime's options are meant for bubblewrap.
    [ "$runtime" != apptainer ] || add_options
    add "$root"
}

bind_by_apptainer() {
    fields=$(mount_fields "$1" "$2")
    if [ "$3" = ro ]; then add --mount "$fields,ro"; else add --mount "$fields"; fi
}

# Prints the CSV that the option --mount takes.
mount_fields() { # SOURCE TARGET
    printf '%s\n' "source=$1" "destination=$2" | sed 's/"/""/g; s/.*/"&"/' | paste -sd ,
}

# The root is read-only, and the agent adds the job's user to these files.
bind_accounts() { # ACTION
    cp -- "$root/etc/passwd" "$root/etc/group" "$private"
    for name in passwd group; do "$1" "$private/$name" "/etc/$name" rw; done
}
