# shellcheck shell=bash
# Part of measure.sh: the same client and server through the gateway, through pasta, and with nothing between.
# shellcheck disable=SC2154 # measure.sh sets these variables.

far_name=bench.test
far_address=203.0.113.10

measure_network() {
    local mode server
    install -m 644 "$repo/scripts/lib/time_network.py" "$home/project/"
    make_internet
    ip netns exec internet python3 "$home/project/time_network.py" serve "$far_address" &
    server=$!
    until ip netns exec internet ss --no-header --listening --tcp | grep -q .; do
        kill -0 "$server" || die "the server did not start"
        sleep 0.1
    done
    time_network direct
    time_network pasta pasta --quiet --config-net --ipv4-only -t none -u none -T none -U none --
    for mode in open allowlist; do
        in_project sh -c "lbox up --net $mode" &>"$work/log" || die "the box did not start: $(<"$work/log")"
        [[ $mode == open ]] || in_project lbox net allow "$far_name:80" &>"$work/log" || die "$(<"$work/log")"
        time_network "$mode" lbox exec --
        # A new gateway, whose heap has not grown yet.
        in_project sh -c "lbox stop && lbox up --net $mode" &>"$work/log" || die "$(<"$work/log")"
        weigh_gateway "$mode"
        in_project lbox rm --force &>"$work/log"
    done
    kill "$server"
}

# A namespace of its own, since a box is kept from the host's addresses and subnets.
make_internet() {
    ip netns add internet
    ip link add far type veth peer name near netns internet
    ip address add 198.51.100.2/24 dev far
    ip link set far up
    ip route add "$far_address" via 198.51.100.1
    printf '%s\n' 'link set lo up' 'link set near up' 'address add 198.51.100.1/24 dev near' \
        "address add $far_address dev lo" | ip -netns internet -batch -
    printf '%s\n' '127.0.0.1 localhost' "$far_address $far_name" >>/etc/hosts
}

# Usage: time_network WAY [COMMAND_PREFIX...]
time_network() {
    local case run
    for case in download upload connect; do
        say "Timing $1: $case"
        for ((run = 0; run < runs; run++)); do
            in_project "${@:2}" timeout 10 python3 time_network.py "$case" "$far_name" 2>"$work/log" </dev/null &&
                continue
            # Older versions of pasta now and then reset a busy connection.
            [[ $1 == pasta ]] || die "$case failed for $1: $(<"$work/log")"
            echo "Left out: pasta failed a run of $case: $(tail -n 1 "$work/log")" >>"$work/network-notes"
        done >"$work/network-$1-$case"
    done
}

# Notes the gateway's own memory in kB, before and while it holds the connections.
weigh_gateway() {
    local said input status
    status=/proc/$(pgrep --exact --newest lbox-gateway)/status
    awk '/^RssAnon/ { print $2 }' "$status" >"$work/network-$1-idle"
    coproc holder { in_project lbox exec -- python3 time_network.py hold "$far_name"; }
    input=${holder[1]}
    read -r -u "${holder[0]}" said || true
    [[ $said == open ]] || die "the connections were not held"
    awk '/^RssAnon/ { print $2 }' "$status" >"$work/network-$1-held"
    exec {input}>&-
    wait "$holder_PID"
}

network_median() { jq --slurp 'sort | .[length / 2 | floor] // 0' "$work/network-$1-$2"; }

network_rows() {
    local mode case
    printf '\n%-22s %12s %12s %12s %8s %8s\n' "Gbit/s" lbox pasta direct ratio target
    for mode in open allowlist; do
        for case in download upload; do
            awk -v title="$case, $mode" -v ours="$(network_median "$mode" "$case")" \
                -v theirs="$(network_median pasta "$case")" -v direct="$(network_median direct "$case")" 'BEGIN {
                printf "%-22s %12.1f %12s %12.1f", title, ours, (theirs ? sprintf("%.1f", theirs) : "-"), direct
                if (theirs) printf " %7.2fx %7dx  %s", ours / theirs, 1, (ours >= theirs ? "met" : "MISSED")
                print ""
            }'
        done
    done
    printf '\n%-22s %12s %12s %12s %8s %8s\n' "ms to the first byte" lbox pasta direct added under
    for mode in open allowlist; do
        awk -v title="connection, $mode" -v ours="$(network_median "$mode" connect)" \
            -v theirs="$(network_median pasta connect)" -v direct="$(network_median direct connect)" 'BEGIN {
            printf "%-22s %12.2f %12s %12.2f %8.2f %8d  %s\n", title, ours,
                (theirs ? sprintf("%.2f", theirs) : "-"), direct, ours - direct, 1, (ours - direct < 1 ? "met" : "MISSED")
        }'
    done
    printf '\n%-22s %12s %12s\n' "gateway's memory, MB" idle "1,000 open"
    for mode in open allowlist; do
        awk -v title="$mode" -v idle="$(<"$work/network-$mode-idle")" -v held="$(<"$work/network-$mode-held")" \
            'BEGIN { printf "%-22s %12.1f %12.1f\n", title, idle / 1024, held / 1024 }'
    done
    printf '\npasta %s\n' "$(dpkg-query --show --showformat '${Version}' passt)"
    [[ ! -e $work/network-notes ]] || cat "$work/network-notes"
}
