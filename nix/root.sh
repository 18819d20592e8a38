#!/bin/bash
# A root folder of links into the store, since wheels and conda packages expect the usual paths.
debian mkdir --parents "${out:?}/opt/env"
for path in "${debian:?}"/*; do
    if [ "$path" = "$debian/usr" ]; then
        debian ln --symbolic "$path" "$out"
    else
        debian cp --recursive --no-dereference --no-preserve=mode "$path" "$out"
    fi
done

# A link for each file and none for a folder, so that a library's $ORIGIN/.. leads to its neighbours.
for package in ${packages:?}; do
    debian cp --recursive --symbolic-link --remove-destination --no-preserve=mode \
        "$package/." "$out/opt/env"
done

# Python would otherwise follow its link, and find only the packages of its own store path.
echo "home = ${python:?}/bin" >"$out/opt/env/pyvenv.cfg"
