# shellcheck shell=bash source-path=SCRIPTDIR
# What the private Podman is tested with: two Podmans, Docker's clients, their images and a Testcontainers library.

# shellcheck source=editors.sh
source "$(dirname "${BASH_SOURCE[0]}")/editors.sh"
# shellcheck source=images.sh
source "$(dirname "${BASH_SOURCE[0]}")/images.sh"

# The distribution's Podman in /usr, another in $cache/podman, and Docker's clients in $cache/docker.
need_engine() {
    need_distributions_podman
    if has micromamba; then
        once podman from_conda podman podman crun netavark aardvark-dns
        once docker from_conda docker docker-cli docker-compose
    else
        once podman copy_podman "$cache/podman"
        once docker docker_from_its_makers
    fi
}

# Debian starts services with it, among them an API socket for root. The scripts need none of them.
need_distributions_podman() {
    local was_there=true
    has /usr/bin/podman || was_there=false
    need_packages podman crun netavark aardvark-dns catatonit iptables
    if ! $was_there && [[ -d /run/systemd/system ]]; then
        systemctl disable --now podman.socket podman.service podman-auto-update.timer podman-restart.service
    fi
}

# Usage: copy_podman PREFIX. The distribution's programs, laid out as Fedora has them.
copy_podman() {
    install -D --target-directory "$1/bin" /usr/bin/{podman,conmon,crun}
    install -D --target-directory "$1/libexec/podman" /usr/lib/podman/{netavark,aardvark-dns}
    install -D --target-directory "$1/libexec/catatonit" /usr/bin/catatonit
    ln -s ../catatonit/catatonit "$1/libexec/podman/"
}

# Distributions have no Compose 2, or none that installs without Docker's daemon.
docker_from_its_makers() {
    local bin=$cache/docker/bin fetch=(curl --fail --silent --show-error --location)
    mkdir -p "$bin"
    "${fetch[@]}" "https://download.docker.com/linux/static/stable/$(uname -m)/docker-28.5.1.tgz" |
        tar --extract --gzip --no-same-owner --strip-components 1 --directory "$bin" docker/docker
    "${fetch[@]}" --output "$bin/docker-compose" \
        "https://github.com/docker/compose/releases/download/v2.40.3/docker-compose-linux-$(uname -m)"
    chmod +x "$bin/docker-compose"
}

# For the debian image's Python, which is the machine's own release.
install_testcontainers() {
    need_packages python3-pip
    /usr/bin/python3 -m pip install --quiet --target "$cache/testcontainers" 'testcontainers>=4.13,<5'
}

# Over busybox, this is like Podman's official image. Its configuration, which is meant for other uses,
# must have no effect on a box's engine.
layer_podman() {
    local root=$1.root name
    local etc=$root/etc/containers
    rm -rf "$root"
    copy_podman "$root/usr"
    mkdir -p "$etc" "$root"/{etc/alternatives,run,usr/sbin,var/lib/containers}
    cp --recursive --parents /usr/sbin/xtables-nft-multi /usr/lib/*/xtables /etc/protocols "$root"
    for name in ip{,6}tables{,-save,-restore}; do
        ln -s /usr/sbin/xtables-nft-multi "$root/etc/alternatives/$name"
        ln -s "/etc/alternatives/$name" "$root/usr/sbin/$name"
    done
    copy_libraries "$root" "$root"/usr/{bin/*,libexec/podman/*,sbin/xtables-nft-multi}
    ln -s ../run "$root/var/run"
    printf '%s\n' '[containers]' {net,user,ipc,uts,cgroup}'ns = "host"' >"$etc/containers.conf"
    printf '%s\n' '[storage]' 'driver = "overlay"' '[storage.options.overlay]' \
        'mount_program = "/usr/bin/fuse-overlayfs"' >"$etc/storage.conf"
    echo /run/secrets/rhsm:/run/secrets/rhsm >"$etc/mounts.conf"
    echo '{"default": [{"type": "reject"}]}' >"$etc/policy.json"
    chmod 555 "$root" "$root"/usr/{bin,lib,sbin}
    pack "$root" "$1"
}

# Over busybox and musl, this is like docker:cli. There both programs are static; here one may need libraries.
layer_docker_cli() {
    local root=$1.root plugins=usr/local/libexec/docker/cli-plugins
    rm -rf "$root"
    install -D --target-directory "$root/usr/local/bin" "$cache/docker/bin/docker"
    install -D --target-directory "$root/$plugins" "$cache/docker/bin/docker-compose"
    ln -s "/$plugins/docker-compose" "$root/usr/local/bin/"
    copy_libraries "$root" "$cache"/docker/bin/{docker,docker-compose}
    pack "$root" "$1"
}

# The reference client of the Docker shim. It gets a Node.js of its own, unlike the benchmark's copy.
need_devcontainer_cli() {
    once devcontainer-client from_npm devcontainer-client @devcontainers/cli
}

need_engine_tests() {
    need_engine
    need_devcontainer_cli
    allow_user_namespaces lbox-tests-podman "$cache/podman/bin/podman"
    once testcontainers install_testcontainers
    need_image podman/stable busybox podman
    need_image library/docker busybox musl docker_cli
}
