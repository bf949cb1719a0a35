# shellcheck shell=bash source-path=SCRIPTDIR
# The checking half of scripts/package: installs lbox, uses it as a new user, upgrades it and removes it.
# Usage, as root in new namespaces: try_package.sh WORK_FOLDER deb|tarball|cargo SOURCE CARGO_HOME

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=private_machine.sh
source "$(dirname "$0")/private_machine.sh"

work=$1 way=$2 source=$3 cargo_home=$4
user=lbox-package
home=$work/home
image=127.0.0.1:5000/debian

# Whatever is installed lands in $work, and nothing that the build read is left to lean on.
cover_machine() {
    local folder
    for folder in /usr /var/lib /var/log; do
        mkdir -p "$work/changes$folder" "$work/scratch$folder"
        mount -t overlay overlay -o "lowerdir=$folder,upperdir=$work/changes$folder,workdir=$work/scratch$folder" "$folder"
    done
    # The last keeps the packages' scripts from changing the kernel's AppArmor profiles.
    for folder in "$repo" "$cargo_home" "${CARGO_TARGET_DIR:-}" /sys/kernel/security; do
        [[ ! -d $folder ]] || mount -t tmpfs -o ro tmpfs "$folder"
    done
    # Or dpkg would index every man page.
    rm -f /var/lib/man-db/auto-update
    dpkg --purge lbox 2>/dev/null
}

as_newcomer() {
    as_user "$user" env --ignore-environment --chdir "$home/project" "HOME=$home" "USER=$user" \
        "PATH=$prefix/bin:/usr/bin:/bin:$cache/code-server/bin" "$@"
}

# Usage: expect PATTERN COMMAND...
expect() {
    local printed
    printed=$(as_newcomer "${@:2}" 2>"$work/log" </dev/null) || die "${*:2} failed: $printed $(<"$work/log")"
    # shellcheck disable=SC2053 # It is a pattern.
    [[ $printed == $1 ]] || die "${*:2} printed \"$printed\" instead of $1"
}

install_package() {
    case $way in
    deb)
        prefix=/usr
        dpkg --install "$source"
        ;;
    tarball)
        prefix=/usr/local
        tar --extract --file "$source" --one-top-level="$work/unpacked" --strip-components 1
        "$work/unpacked/install"
        rm -r "$work/unpacked"
        ;;
    cargo)
        prefix=$source
        ln -sf lbox "$prefix/bin/lbox-docker"
        ;;
    esac >"$work/log"
}

use_lbox() {
    local url name
    mkdir -p "$home/project/.devcontainer"
    jq --null-input --arg image "$image" '{image: $image, remoteUser: "vscode", postCreateCommand: "id -un >made"}' \
        >"$home/project/.devcontainer/devcontainer.json"
    chown -R "$user:" "$home"
    expect "$prefix/bin/lbox" sh -c 'command -v lbox'
    expect '*' lbox doctor
    url=$(as_newcomer lbox open --no-launch --json | jq --exit-status --raw-output .url)
    expect '*vscode-workbench-web-configuration*' \
        curl --silent --show-error --fail --location --noproxy '*' --cookie '' "$url"
    expect vscode lbox exec -- cat made
    expect "$user" stat --format %U made
    name=$(as_newcomer lbox-docker ps --format '{{.Names}}')
    expect vscode lbox-docker exec --user vscode "$name" id -un
    # The host image has no sudo but one of the embedded hooks.
    expect '*lbox init*' lbox run --image host --net none -- sh -c '! sudo true 2>&1'
}

remove_package() {
    local left
    expect "$prefix/*/lbox-net-allow.1.gz" man --where lbox net-allow
    # An upgrade, under the running box.
    install_package
    expect vscode lbox exec -- cat made
    expect '*' lbox rm --force
    if [[ $way == deb ]]; then dpkg --purge lbox; else "$prefix/lib/lbox/uninstall"; fi >"$work/log"
    left=$(find "$work"/{changes/usr,etc} -mindepth 1 ! -type c \( -name '*lbox*' -o -path "$work/changes/usr/*" ! -type d \))
    [[ -z $left ]] || die "removing lbox left $left"
}

cd /
make_user
make_network
start_registry
cover_machine
install_package
use_lbox
[[ $way == cargo ]] || remove_package
