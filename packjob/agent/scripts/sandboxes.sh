#!/bin/sh
# Part of enter.sh: chooses the program that isolates the job.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

APPARMOR=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
# shellcheck disable=SC2016 # a login shell expands it
MODULES='for name in apptainer singularity singularityce singularity-ce; do
    ! module load $name 2>/dev/null || break
done'

# Sets `sandbox`.
choose_sandbox() {
    variable_prefix='' evaluates_variables=no
    if [ "$runtime" = docker ]; then
        sandbox=docker
    elif [ "$runtime" = apptainer ]; then
        choose_apptainer || fail "there is no apptainer or singularity on $(uname -n). Load it" \
            "under setup.node in the site's file, or use --runtime isolate."
    elif error=$(try_bubblewrap "$bwrap"); then
        sandbox=bubblewrap
    # AppArmor may allow only the system's own. One without --perms is too old.
    elif bwrap=$(command -v bwrap) && try_bubblewrap "$bwrap" --perms 1777 --tmpfs /dev/shm >/dev/null; then
        sandbox=bubblewrap
    elif choose_apptainer || { [ "$may_use_engine" = yes ] && choose_engine; }; then
        echo "packjob: bubblewrap cannot start on $(uname -n) ($error), so $program_name" \
            "isolates the job." >&2
    else
        remedy='Ask the admin for user namespaces or Apptainer.'
        [ "$(cat $APPARMOR 2>/dev/null)" != 1 ] || remedy="AppArmor restricts user namespaces there.
Ask the admin to install Apptainer, or to run \`sysctl kernel.${APPARMOR##*/}=0\`."
        fail "no way of isolating the job works on $(uname -n): there is no apptainer, and" \
            "bubblewrap cannot start ($error). $remedy"
    fi
}

try_bubblewrap() { # PROGRAM [OPTION...]
    env -i "$1" --unshare-user --unshare-pid --ro-bind / / --proc /proc ${2+"$2" "$3" "$4" "$5"} \
        "$1" --version 2>&1
}

choose_apptainer() {
    has_any apptainer singularity || load_login_environment "$MODULES" || :
    if apptainer=$(command -v apptainer); then
        program_name=Apptainer settings_prefix=APPTAINER
    elif apptainer=$(command -v singularity); then
        program_name=Singularity settings_prefix=SINGULARITY
        # That option came with 3.10.
        "$apptainer" exec --help | grep -q -e --no-eval || evaluates_variables=yes
    else
        return 1
    fi
    sandbox=apptainer variable_prefix=${settings_prefix}ENV_
}

choose_engine() {
    for program_name in docker podman; do
        if engine_info=$($program_name info 2>/dev/null); then sandbox=engine && return; fi
    done
    return 1
}
