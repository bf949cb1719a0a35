#!/bin/sh
# Usage: serve SOCKET DATA_DIR COMMAND...
set -e
mkdir -p -- "$(dirname -- "$1")" "$2"
# A server that was killed leaves its socket, and openvscode-server will not replace it.
rm -f -- "$1"
shift 2
exec "$@"
