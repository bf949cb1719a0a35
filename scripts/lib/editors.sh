# shellcheck shell=bash source-path=SCRIPTDIR
# Editor servers and other programs that the distribution lacks, each in a folder of the cache.

# shellcheck source=common.sh
[[ -v repo ]] || source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Usage: once NAME COMMAND... Fills $cache/NAME, and starts again if an earlier attempt was cut short.
once() {
    [[ -e $cache/$1/.complete ]] && return
    say "Installing $1 in $cache"
    rm -rf "${cache:?}/$1"
    "${@:2}" >&2
    chmod -R a+rX "$cache/$1"
    touch "$cache/$1/.complete"
}

# Usage: from_conda NAME PACKAGE...
from_conda() {
    micromamba create --yes --quiet --root-prefix "$cache/mamba" --prefix "$cache/$1" \
        --override-channels --channel conda-forge "${@:2}"
}

# Usage: from_npm NAME PACKAGE... The packages need a newer Node.js than distributions have.
from_npm() {
    has npm || need_packages npm
    npm install --global --prefix "$cache/$1" node@22
    PATH=$cache/$1/bin:$PATH npm_config_unsafe_perm=true npm install --global --prefix "$cache/$1" "${@:2}"
}

code_server_from_npm() {
    need_packages build-essential libkrb5-dev pkg-config python3
    from_npm code-server code-server
}

# It is not published on npm.
openvscode_server_from_its_makers() {
    local release=openvscode-server-v1.96.0 arch
    arch=$(dpkg --print-architecture)
    mkdir "$cache/openvscode-server"
    curl --fail --silent --show-error --location \
        "https://github.com/gitpod-io/openvscode-server/releases/download/$release/$release-linux-${arch/amd64/x64}.tar.gz" |
        tar --extract --gzip --no-same-owner --strip-components 1 --directory "$cache/openvscode-server"
}

# Afterwards the editor's command is $cache/NAME/bin/NAME.
need_editor() {
    if has micromamba; then
        once "$1" from_conda "$1" "$1"
    elif [[ $1 == code-server ]]; then
        once "$1" code_server_from_npm
    else
        once "$1" openvscode_server_from_its_makers
    fi
}
