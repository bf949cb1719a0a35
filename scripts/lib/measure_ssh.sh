# shellcheck shell=bash
# Part of measure.sh: `ssh HOST true` to a running box, and to OpenSSH's sshd on loopback.
# shellcheck disable=SC2154 # measure.sh sets these variables.

measure_ssh() {
    local host
    in_project sh -c 'lbox up && lbox ssh-config --install' &>"$work/log" || die "the box did not start: $(<"$work/log")"
    host=$(in_project lbox ssh-config --json | jq --raw-output .host)
    start_sshd "$(in_project ssh -v "$host" true 2>&1 | tr -d '\r' | sed -n 's/.*kex: algorithm: //p')"
    measure lbox ssh $((runs * 4)) true "ssh $host true"
    measure sshd ssh $((runs * 4)) true "ssh loopback true"
    kill "$(<"$home/sshd.pid")"
    in_project lbox rm --force &>"$work/log"
}

# At its quickest: as the user, so without PAM, and with the key exchange that the box used, not its slower default.
# Usage: start_sshd KEY_EXCHANGE
start_sshd() {
    local key=$home/.ssh/loopback
    in_project ssh-keygen -q -t ed25519 -N '' -f "$key"
    printf '%s\n' 'ListenAddress 127.0.0.1:2222' "HostKey $key" "AuthorizedKeysFile $key.pub" 'StrictModes no' \
        "PidFile $home/sshd.pid" "KexAlgorithms $1" >"$work/sshd_config"
    echo "[127.0.0.1]:2222 $(<"$key.pub")" >"$home/.ssh/known_hosts"
    printf '%s\n' 'Host loopback' 'HostName 127.0.0.1' 'Port 2222' "IdentityFile $key" 'UpdateHostKeys no' \
        'PreferredAuthentications publickey' >>"$home/.ssh/config"
    # The box's user has bash too.
    usermod --shell /bin/bash "$user"
    in_project "$(command -v sshd)" -f "$work/sshd_config"
    in_project ssh -o ConnectionAttempts=10 loopback true </dev/null || die "sshd did not start"
}

ssh_rows() {
    printf '\n%-22s %12s %12s %8s %8s\n' "" lbox sshd ratio "at most"
    awk -v ours="$(median lbox ssh)" -v theirs="$(median sshd ssh)" 'BEGIN {
        printf "%-22s %9.1f ms %9.1f ms %7.2fx %7.1fx  %s\n", "ssh HOST true", ours, theirs, ours / theirs, 1,
            (ours <= theirs ? "met" : "MISSED")
    }'
}
