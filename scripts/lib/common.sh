# shellcheck shell=bash
# What every script starts with. Each `need_*` function installs what is missing, and is quick otherwise.

set -euo pipefail
shopt -s inherit_errexit
umask 022

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Outside the checkout, so that it outlives one and an unprivileged user can read it.
cache=/var/cache/lbox-dev
cd "$repo"

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

# Starts the calling script again under sudo. PATH is kept so that the user's micromamba and npm are found.
become_root() {
    if ((EUID != 0)); then
        has sudo || die "this script installs packages: run it as root"
        exec sudo --preserve-env env "PATH=$PATH" "HOME=$(home_of root)" "$repo/$1" "${@:2}"
    fi
    PATH=$PATH:/usr/sbin:/sbin
    mkdir -p "$cache"
}

home_of() { getent passwd "$1" | cut -d: -f6; }

# Usage: as_user NAME [VARIABLE=VALUE...] COMMAND...
as_user() {
    setpriv --reuid "$1" --regid "$(id -g "$1")" --init-groups \
        env "HOME=$(home_of "$1")" "USER=$1" "LOGNAME=$1" "${@:2}"
}

need_packages() {
    local package missing=()
    has apt-get || die "these scripts set up Debian and Ubuntu only"
    for package in "$@"; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    say "Installing ${missing[*]}"
    update_package_lists
    DEBIAN_FRONTEND=noninteractive apt-get install --quiet --quiet --no-install-recommends "${missing[@]}" >&2
}

update_package_lists() {
    # A third party's source that is out of reach is no reason to stop.
    [[ -v lists_updated ]] || apt-get update --quiet --quiet >&2 || true
    lists_updated=1
}

# Debian starts a registry that listens on every interface. The scripts start their own, on loopback.
need_registry() {
    has docker-registry && return
    need_packages docker-registry
    if [[ -d /run/systemd/system ]]; then systemctl disable --now docker-registry; fi
}

# Likewise sshd, which must not listen even for a moment. One that the machine already has is left as it is.
need_sshd() {
    has sshd && return
    install -D /dev/null /etc/ssh/sshd_not_to_be_run
    need_packages openssh-server
    if has systemctl; then systemctl disable ssh.service ssh.socket; fi
    if [[ -d /run/systemd/system ]]; then systemctl stop ssh.socket ssh.service; fi
    say "Installed sshd for the tests; its service stays off while /etc/ssh/sshd_not_to_be_run exists"
}

# Gives a user 65,536 subordinate ids above everyone else's, unless they have some.
need_subordinate_ids() {
    local kind first
    need_packages uidmap
    for kind in uid gid; do
        touch "/etc/sub$kind"
        grep -qE "^($1|$(id -u "$1")):" "/etc/sub$kind" && continue
        first=$(awk -F: -v end=100000 '$2 + $3 > end { end = $2 + $3 } END { printf "%d", end }' "/etc/sub$kind")
        say "Giving $1 subordinate ${kind}s from $first"
        usermod "--add-sub${kind}s" "$first-$((first + 65535))" "$1"
    done
}

# Ubuntu 24.04 denies capabilities in a new user namespace to programs that have no AppArmor profile.
# Usage: allow_user_namespaces NAME PATH_PATTERN
allow_user_namespaces() {
    [[ $(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null) == 1 ]] || return 0
    say "Letting $2 make user namespaces until the next boot"
    printf 'abi <abi/4.0>,\nprofile %s "%s" flags=(unconfined) {\n  userns,\n}\n' "$1" "$2" |
        apparmor_parser --replace
}
