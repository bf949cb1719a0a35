# shellcheck shell=bash
# Part of measure.sh: a container in a box, beside one that the same Podman and crun run rootless on the host.
# shellcheck disable=SC2154 # measure.sh sets these variables.

engine_networks=(none bridge)

measure_engine() {
    local network client run nested=registry.test:5000/bench
    local podman="env PATH=$cache/podman/bin:/usr/sbin:/usr/bin:/sbin:/bin CONTAINERS_CONF=$work/engine.conf podman"
    prepare_engine
    in_project sh -c "lbox up && lbox exec -- podman pull $nested" &>"$work/log" ||
        die "the nested pull failed: $(<"$work/log")"
    for network in "${engine_networks[@]}"; do
        run="run --rm --network $network"
        measure host "$network" $((runs * 2)) true "$podman $run $image true"
        for client in podman docker; do
            measure "$client" "$network" $((runs * 2)) true "lbox exec -- $client $run $nested true"
        done
    done
    in_project lbox rm --force &>"$work/log"
}

prepare_engine() {
    # crun refuses hybrid cgroups.
    [[ ! -d /sys/fs/cgroup/unified ]] || mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup
    printf '%s\n' '[containers]' 'cgroups = "disabled"' 'log_driver = "k8s-file"' \
        '[engine]' 'runtime = "crun"' 'cgroup_manager = "cgroupfs"' 'events_logger = "file"' \
        "helper_binaries_dir = ['$cache/podman/bin', '$cache/podman/lib/podman', '$cache/podman/libexec/podman']" \
        '[engine.runtimes]' "crun = ['$cache/podman/bin/crun']" \
        '[network]' 'network_backend = "netavark"' 'default_rootless_network_cmd = "slirp4netns"' \
        "network_config_dir = '$home/.config/containers/networks'" >"$work/engine.conf"
    in_project mkdir -p "$home/.config/lbox"
    printf '%s\n' '[engine]' "path = '$cache/podman'" "docker_path = '$cache/docker'" \
        '[network.hosts]' '"registry.test" = "127.0.0.1"' '[registries]' 'plain_http = ["registry.test:5000"]' \
        >"$home/.config/lbox/config.toml"
}

engine_rows() {
    local network client
    printf '\n%-22s %12s %12s %8s %8s\n' "run --rm true" nested host ratio "at most"
    for network in "${engine_networks[@]}"; do
        for client in podman docker; do
            awk -v title="$client, network $network" -v nested="$(median "$client" "$network")" \
                -v host="$(median host "$network")" 'BEGIN {
                printf "%-22s %9.1f ms %9.1f ms %7.2fx %7.1fx  %s\n", title, nested, host, nested / host, 1.5,
                    (nested / host <= 1.5 ? "met" : "MISSED")
            }'
        done
    done
}
