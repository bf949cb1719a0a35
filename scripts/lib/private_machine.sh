# shellcheck shell=bash
# A user, a network and a registry, for a script that runs as root in new mount, network and pid namespaces.
# shellcheck disable=SC2154 # That script sets work, user, home and image.

make_user() {
    mkdir -p "$work"/{etc,etc.work}
    chmod 755 "$work"
    mount -t overlay overlay -o "lowerdir=/etc,upperdir=$work/etc,workdir=$work/etc.work" /etc
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /tmp
    mount -t tmpfs tmpfs /dev/shm
    # An ordinary machine lets everyone use FUSE.
    mknod -m 666 /run/fuse c 10 229
    mount --bind /run/fuse /dev/fuse
    mount --make-rshared /
    rm -f /etc/resolv.conf
    # The peer looks a name up at each start. That must fail at once, or it would be timed waiting.
    echo "nameserver 127.0.0.1" >/etc/resolv.conf
    useradd --no-log-init --create-home --home-dir "$home" "$user"
    need_subordinate_ids "$user"
    install -d -m 700 -o "$user" /run/bench
}

# Gives Podman's network helper what an ordinary machine has: a default route, and a tun device for all.
make_network() {
    ip link set lo up
    ip link add uplink type veth peer name router
    ip address add 192.0.2.2/24 dev uplink
    ip link set uplink up
    ip link set router up
    ip route add default via 192.0.2.1
    mount -t tmpfs -o mode=755 tmpfs /dev/net
    mknod -m 666 /dev/net/tun c 10 200
}

start_registry() {
    jq --null-input --arg root "$cache/registry" \
        '{version: "0.1", storage: {filesystem: {rootdirectory: $root}}, http: {addr: "127.0.0.1:5000"}}' \
        >"$work/registry.yml"
    docker-registry serve "$work/registry.yml" &>"$work/registry.log" &
    curl --silent --show-error --fail --noproxy '*' --retry 10 --retry-connrefused --retry-delay 1 \
        --header 'Accept: application/vnd.oci.image.manifest.v1+json' \
        "http://127.0.0.1:5000/v2/${image#*/}/manifests/latest" >"$work/manifest.json" 2>"$work/curl.log" ||
        die "the registry did not start: $(cat "$work/registry.log")"
}
