# shellcheck shell=bash disable=SC2016,SC2154
# The browser editor, in an image that has no C library.

serves_the_workbench() {
    local url
    url=$(lbox open --no-launch --json | jq --raw-output .url)
    says 'vscode-workbench-web-configuration' curl --silent --fail --location --cookie '' "$url"
    says '^40[13]$' curl --silent --output /dev/null --write-out '%{http_code}' "${url%%\?*}"
}

project edited
check 'open serves the editor, to the holder of its token only' serves_the_workbench
