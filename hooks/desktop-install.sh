#!/bin/sh
# Usage: install SERVER_FOLDER DONE INSTALLER FAILURES --install-extension=NAME...
# Waits for a desktop editor to start its server, and has that install the extensions, once for each DONE.
folder=$1 done=$2 installer=$3 failures=$4
shift 4
[ ! -e "$done" ] || exit 0

# The one that runs is unpacked whole, and is the version that the editor wants.
running_server() {
    for server in "$folder"/bin/*/bin/*-server* "$folder"/bin/*/*/bin/*-server* \
        "$folder"/cli/servers/*/server/bin/*-server*; do
        [ -x "$server" ] || continue
        own=${server%/bin/*}
        # Given on standard input, or grep would find itself. With -F, BusyBox's would stop at the first NUL.
        # shellcheck disable=SC2062
        printf '%s\n' "${own#"${folder%/*}"}/out/" | grep -qs -f - /proc/[0-9]*/cmdline && return
    done
    return 1
}

waited=0
until running_server; do
    waited=$((waited + 1))
    if [ "$waited" -gt 600 ]; then
        echo "no editor has started a server in $folder; the extensions wait for the next attach"
        exit
    fi
    sleep 1
done
/bin/sh -c "$installer" install "$failures" "$server" "$@" && : >"$done"
