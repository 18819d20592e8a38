#!/bin/sh
# Follows the agent's setup.sh. Runs a command with a login shell's variables, if it needs them.
# Usage: set_up.sh PROGRAMS LINES COMMAND...
# shellcheck disable=SC2086 # a list of names
if [ -n "$2" ] || ! has_any $1; then
    load_login_environment "$2" || { echo packjob-setup-failed >&2 && exit 1; }
fi
shift 2
exec "$@"
