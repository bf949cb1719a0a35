# shellcheck shell=bash source-path=SCRIPTDIR
# The timed half of scripts/bench. Usage, as root in new namespaces: measure.sh WORK_FOLDER TOOL...

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=measure_build.sh
source "$(dirname "$0")/measure_build.sh"
# shellcheck source=measure_compose.sh
source "$(dirname "$0")/measure_compose.sh"
# shellcheck source=measure_engine.sh
source "$(dirname "$0")/measure_engine.sh"
# shellcheck source=measure_guard.sh
source "$(dirname "$0")/measure_guard.sh"
# shellcheck source=measure_network.sh
source "$(dirname "$0")/measure_network.sh"
# shellcheck source=measure_review.sh
source "$(dirname "$0")/measure_review.sh"
# shellcheck source=measure_run.sh
source "$(dirname "$0")/measure_run.sh"
# shellcheck source=measure_scale.sh
source "$(dirname "$0")/measure_scale.sh"
# shellcheck source=measure_ssh.sh
source "$(dirname "$0")/measure_ssh.sh"
# shellcheck source=private_machine.sh
source "$(dirname "$0")/private_machine.sh"

work=$1
user=lbox-bench
home=$work/home
runs=${RUNS:-5}
image=127.0.0.1:5000/bench
# A fresh store is the only way to be sure that nothing is cached.
forget="lbox rm --force; unshare --map-auto --map-root-user rm -rf ~/.local/share/lbox ~/.cache/lbox"

make_project() {
    local containers=$home/.config/containers helpers
    # The engine's prefix has the DNS server that a Compose network needs.
    helpers=$(printf "'%s', " "$cache"/{peers,podman}/{bin,lib/podman,libexec/podman})
    mkdir -p "$home/project/.devcontainer" "$containers"
    # Renumbering the user would make the peer build an image, which lbox never has to.
    jq --null-input --arg image "$image" '{image: $image, remoteUser: "vscode", updateRemoteUserUID: false}' \
        >"$home/project/.devcontainer/devcontainer.json"
    # crun refuses hybrid cgroups.
    printf '%s\n' '[engine]' 'runtime = "runc"' 'cgroup_manager = "cgroupfs"' 'events_logger = "file"' \
        "helper_binaries_dir = [$helpers'/usr/lib/podman', '/usr/bin']" \
        '[network]' 'network_backend = "netavark"' 'default_rootless_network_cmd = "slirp4netns"' \
        "network_config_dir = '$containers/networks'" \
        >"$containers/containers.conf"
    printf '%s\n' '[storage]' 'driver = "overlay"' >"$containers/storage.conf"
    printf '%s\n' '[[registry]]' 'location = "127.0.0.1:5000"' 'insecure = true' >"$containers/registries.conf"
    echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$containers/policy.json"
    # So that every box has the git guard and a mask.
    echo /.env >"$home/project/.lboxignore"
    echo TOKEN=hidden >"$home/project/.env"
    chown -R "$user:" "$home"
    in_project git init --quiet
}

in_project() {
    as_user "$user" env --ignore-environment --chdir "$home/project" "HOME=$home" "USER=$user" \
        XDG_RUNTIME_DIR=/run/bench \
        "PATH=$cache/bench:$cache/devcontainer-cli/bin:$cache/peers/bin:/usr/sbin:/usr/bin:/sbin:/bin" "$@"
}

# Usage: measure TOOL CASE RUNS PREPARATION COMMAND. Any failure of the command ends the benchmark.
measure() {
    say "Timing $1: $2"
    in_project hyperfine --shell none --style none --output inherit --warmup 1 --runs "$3" \
        --prepare "sh -c '$4'" --export-json "$home/$1-$2.json" "$5" &>"$work/log" ||
        die "$5 failed: $(tail -n 30 "$work/log")"
}

# The proportional memory of every lbox process, in kB. This namespace has no others than the benchmark's.
lbox_memory() {
    local process
    # Lets whatever follows a start come to rest.
    sleep 2
    for process in /proc/[0-9]*; do
        if [[ $process/exe -ef $cache/bench/lbox ]]; then cat "$process/smaps_rollup"; fi
    done | awk '$1 == "Pss:" { sum += $2 } END { print sum }'
}

measure_lbox() {
    local secret="echo a-long-token | lbox secret add TOKEN --host example.org"
    measure lbox cold "$runs" "$forget && $secret && sync" "lbox up --net allowlist"
    measure lbox stopped $((runs * 4)) "lbox stop" "lbox up"
    measure lbox exec $((runs * 4)) true "lbox exec -- true"
    measure_signing
    in_project lbox secret rm TOKEN &>"$work/log"
    in_project lbox rm --force &>"$work/log"
    # Only the broker is left. It takes five seconds to see that it is idle.
    sleep 5
    lbox_memory >"$work/signing-memory"
    in_project lbox ssh-agent --stop &>"$work/log"
}

# The same signature by the same ssh-agent: straight from the host, and from a box under a timed approval.
measure_signing() {
    local agent=SSH_AUTH_SOCK=/run/bench/upstream.sock timer=$repo/scripts/lib/time_signing.py
    say "Timing lbox: signing"
    printf '#!/bin/sh\necho remember\n' | install /dev/stdin "$work/askpass"
    in_project ssh-keygen -q -t ed25519 -N '' -f "$home/key"
    in_project ssh-agent -a "${agent#*=}" >/dev/null
    in_project "$agent" ssh-add -q "$home/key"
    in_project "$agent" python3 - <"$timer" >"$work/signing-direct"
    in_project "$agent" "SSH_ASKPASS=$work/askpass" SSH_ASKPASS_REQUIRE=force \
        lbox exec -- python3 - <"$timer" >"$work/signing-boxed"
}

measure_peer() {
    local options="--workspace-folder . --docker-path podman"
    measure peer cold "$runs" "podman rm --all --force --time 0 && podman rmi --all --force && sync" \
        "devcontainer up $options"
    measure peer stopped "$runs" "podman stop --all --time 0" "devcontainer up $options"
    measure peer exec $((runs * 4)) true "devcontainer exec $options true"
    in_project podman rm --all --force --time 0 &>"$work/log"
    name_peer
}

name_peer() {
    echo "@devcontainers/cli $(in_project devcontainer --version), $(in_project podman --version)" >"$work/peer"
}

median() { jq '.results[0].median * 1000' "$home/$1-$2.json" 2>/dev/null || echo 0; }

# Usage: row TITLE CASE TARGET
row() {
    awk -v title="$1" -v ours="$(median lbox "$2")" -v theirs="$(median peer "$2")" -v target="$3" '
        function ms(value) { return value ? sprintf("%.1f ms", value) : "-" }
        BEGIN {
            printf "%-22s %12s %12s", title, ms(ours), ms(theirs)
            if (ours && theirs)
                printf " %7.1fx %7dx  %s", theirs / ours, target, (theirs / ours >= target ? "met" : "MISSED")
            print ""
        }'
}

signing_row() {
    awk -v boxed="$(<"$work/signing-boxed")" -v direct="$(<"$work/signing-direct")" \
        -v memory="$(<"$work/signing-memory")" 'BEGIN {
        printf "\nA signature takes %.2f ms from a box and %.2f ms on the host.\n", boxed, direct
        printf "lbox adds %.2f ms; the target is under 5 ms: %s\n", boxed - direct, (boxed - direct < 5 ? "met" : "MISSED")
        printf "Idle again, the broker takes %.1f MB PSS, once for all boxes.\n", memory * 1024 / 1e6
    }'
}

report() {
    echo
    echo "Medians on $(nproc) cores of$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2), Linux $(uname -r)"
    echo "Image: $(jq '[.layers[].size] | add / 1e6 | round' "$work/manifest.json") MB compressed, from loopback"
    [[ ! -e $work/peer ]] || echo "Peer: $(cat "$work/peer")"
    printf '\n%-22s %12s %12s %8s %8s\n' "" lbox peer ratio target
    row "cold up, with pull" cold 8
    row "up of a stopped box" stopped 25
    row "exec true" exec 150
    [[ ! -e $home/features ]] || build_rows
    [[ ! -e $home/shop ]] || row "up of two services" compose 10
    [[ ! -e $work/signing-boxed ]] || signing_row
    [[ ! -e $work/sshd_config ]] || ssh_rows
    [[ ! -e $work/engine.conf ]] || engine_rows
    [[ ! -e $work/network-direct-connect ]] || network_rows
    [[ ! -e $home/review-100 ]] || review_rows
    [[ ! -e $home/bwrap-run.json ]] || run_rows
    [[ ! -e $work/guard ]] || guard_rows
    [[ ! -e $work/scale ]] || scale_rows
}

cd /
make_user
make_network
start_registry
make_project
for tool in "${@:2}"; do "measure_$tool"; done
report
