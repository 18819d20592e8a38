#!/bin/sh
# Removes runs and blobs from the store in the current folder, and prints their size in bytes.
# Usage: site_store.sh list | remove-run NAME | remove-blobs, or with count- in place of remove-
# For the blobs, stdin has lines of `blob SHA256`, `folder RUN_FOLDER` and `skip RUN`.
set -eu
export LC_ALL=C

# Prints the hashes in the submitted files, and in their links.
referenced() {
    printf '%s\n' "$lines" | sed -n 's/^blob //p'
    {
        printf '%s\n' "$lines" | sed -n 's/^folder //p'
        for run in runs/*; do
            printf '%s\n' "$lines" | grep -qxF "skip ${run#runs/}" || echo "$run"
        done
    } | while IFS= read -r run; do
        for submitted in "$run/submitted" "$run"/*/submitted; do
            [ -d "$submitted" ] || continue
            find "$submitted" -type l -printf '%l\n' -o -type f -exec grep -Ih '' {} + || :
        done
    done | grep -oE '[0-9a-f]{64}' || :
}

unreferenced() { # FOLDER
    { referenced | sort -u | sed p && ls -- "$1" 2>/dev/null; } | grep -xE '[0-9a-f]{64}' | sort | uniq -u
}

size_of() { (cd -- "$1" 2>/dev/null && xargs -r stat -c '%s +' -- && echo 0) || echo 0; } # names on stdin

case $1 in
    list)
        pwd
        [ ! -d runs ] || ls runs
        ;;
    *-run)
        du -sb -- "runs/$2" | cut -f 1
        [ "$1" = remove-run ] || exit 0
        # It is moved first, so that a half-deleted folder is never taken for a run's.
        mkdir -p removed && mv -- "runs/$2" "removed/$2.$$"
        chmod -R u+rwX removed && rm -rf removed
        ;;
    count-blobs)
        lines=$(cat)
        echo $(($(unreferenced blobs | size_of blobs)))
        ;;
    remove-blobs)
        lines=$(cat)
        mkdir -p blobs unused
        unreferenced blobs | (cd blobs && xargs -r mv -t ../unused --)
        # A submission checks its blobs again after it has made its folder. So it either shows up
        # now, or finds them missing and sends them.
        referenced | while read -r sha256; do
            [ ! -e "unused/$sha256" ] || mv -f -- "unused/$sha256" blobs
        done
        echo $(($(unreferenced unused | size_of unused)))
        unreferenced unused | sed 's|^|checked/|' | xargs -r rm -f --
        rm -rf unused
        find blobs \( -name '.partial.*' -o -name '.draft.*' \) -mtime +0 -delete
        ;;
esac
