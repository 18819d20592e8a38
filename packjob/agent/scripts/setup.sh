#!/bin/sh
# Part of enter.sh, and of each command on a login node: gives this shell a site's modules.

# Takes over the variables that a login shell has after some more lines. That shell runs apart from
# this one, because a profile may print, read, change the folder or start another shell.
load_login_environment() { # LINES
    packjob_folder=$PWD
    # A profile may replace PATH. What it adds comes last, and what the lines add comes first.
    packjob_exports=$("$(command -v bash || echo sh)" -l -c "exec 2>&4; PATH=\$1:\$PATH
$1
exec /bin/sh -c 'export -p' >&3" sh "$PATH" 3>&1 4>&2 </dev/null >/dev/null 2>&1) || return
    command eval "$packjob_exports" || :
    PWD=$packjob_folder
}

has_any() { # PROGRAM...
    for packjob_program; do ! command -v "$packjob_program" >/dev/null || return 0; done
    return 1
}
