#!/bin/bash
# One package's files as a store path.
debian mkdir "${out:?}"
debian gzip --decompress <"${archive:?}" |
    debian tar --extract --no-same-owner --strip-components=2 --directory "$out"
