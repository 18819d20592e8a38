#!/bin/bash
# Debian's programs, started through Debian's own loader.
debian() {
    "${loader:?}" --library-path "${libraries:?}" "${debian:?}/usr/bin/$1" "${@:2}"
}
