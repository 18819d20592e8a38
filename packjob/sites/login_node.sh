#!/bin/sh
# Prints facts about a login node, each as a key and its value. It changes nothing.
# Usage: login_node.sh PROGRAM..., which are looked for on PATH
set -u

echo "processor $(uname -m)"
echo "name $(timeout 5 hostname -f 2>/dev/null || uname -n)"
echo "name $(uname -n)"
printf 'variable %s\n' "USER=$(id -un)" "HOME=$HOME" "SCRATCH=${SCRATCH-}" "WORK=${WORK-}"
for program; do
    ! command -v "$program" >/dev/null || echo "program $program"
done
! unshare --user --map-root-user true 2>/dev/null || echo 'namespaces yes'

user=$(id -un)
shared='nfs|nfs4|lustre|gpfs|beegfs|ceph|panfs|wekafs|afs|cifs|fuse\.(glusterfs|ceph-fuse|quobyte)'
mounts=$(sed -nE "s/^[^ ]+ ([^ \\]+) ($shared) .*/\\1 \\2/p" /proc/mounts)
printf '%s\n' "$mounts" | sed 's/^/mount /'
echo "home $(cd && pwd -P)"

# A mount whose server is gone would hang forever, so the search has a time limit.
# shellcheck disable=SC2016 # the inner shell expands them
{
    printf '%s\n' "${SCRATCH-}" "${WORK-}"
    printf '%s\n' "$mounts" | while read -r folder _; do echo "${folder:+$folder/$user}"; done
} | timeout -s KILL 10 sh -c 'while read -r folder; do
    [ ! -w "$folder" ] || (cd -- "$folder" && echo "own $(pwd -P)")
done'
exit 0
