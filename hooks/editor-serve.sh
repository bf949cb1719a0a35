#!/bin/sh
# Usage: serve SOCKET DATA_DIR COMMAND...
set -e
mkdir -p -- "$(dirname -- "$1")" "$2/data/User" "$2/data/Machine"

# code-server's page and extensions go by these, not by the server's options.
# Every box is a first run to it, and its tour takes the focus from whoever is typing.
[ -e "$2/data/User/settings.json" ] || cat >"$2/data/User/settings.json" <<'END'
{
  "telemetry.telemetryLevel": "off",
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden"
}
END

# Empty, it makes code-server leave links to localhost as they are, instead of leading them to its proxy,
# which is off. `http://localhost:{{port}}` would not do: the page parses that as a URL, and fails to load.
export VSCODE_PROXY_URI="${VSCODE_PROXY_URI-}"

# A server that was killed leaves its socket, and openvscode-server will not replace it.
rm -f -- "$1"
shift 2
exec "$@"
