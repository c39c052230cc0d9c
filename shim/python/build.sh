# shellcheck shell=sh disable=SC2154
# Read by build-adapter. $library holds the interpreter, and $detail is its version, as in 3.12.4.

build() {
    short=${detail%.*}
    for prefix in "${library%/*/*}" "${library%/*/*/*}"; do
        headers=$prefix/include/python$short
        if grep -qF "\"$detail\"" "$headers/patchlevel.h"; then
            compile c -std=gnu11 -I"$headers" -I"$headers/internal" -o "$1" \
                "$sources/shim/python/calls.c" "$sources/shim/python/code_facts.c" \
                "$sources/shim/python/frames.c" \
                "$sources/shim/python/frameworks.c" "$sources/shim/python/modules.c" \
                "$sources/shim/python/naming.c" "$sources/shim/python/parameters.c"
            return
        fi
    done
    fail "the headers of Python $detail are missing; install python$short-dev"
}
