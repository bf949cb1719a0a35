# shellcheck shell=bash disable=SC2016,SC2154
# Limits on memory, CPU and processes. Each is tried beside a box that lacks it.

settings=${XDG_CONFIG_HOME:-$HOME/.config}/lbox/config.toml
handed=/sys/fs/cgroup/handed
hog=(dd if=/dev/zero of=/dev/null bs=200M count=1)
crowd=(sh -c '(for i in $(seq 80); do sleep 999 & done); status=$?; trap "" TERM; kill 0; exit $status')
killed='killed a process in the box for lack of memory; the limit is 96 MiB'

# Usage: figure FILTER. Applies it to what `lbox stats` has on this folder's box.
figure() {
    local box
    box=$(lbox ls --json | jq --raw-output --arg here "$PWD" '.[] | select(.folder == $here) | .name')
    lbox stats --json "$box" | jq --compact-output ".[0] | $1"
}
supervisor() { lbox ls --json | jq --arg here "$PWD" '.[] | select(.folder == $here) | .pid'; }
scope() { sed -n 's|^0::\(.*\)/lbox$|/sys/fs/cgroup\1|p' "/proc/$(supervisor)/cgroup"; }

# Usage: with_settings TEXT COMMAND...
with_settings() {
    mkdir -p "$(dirname "$settings")"
    touch "$settings"
    cp "$settings" "$projects/settings"
    trap 'cp "$projects/settings" "$settings"' EXIT
    printf '\n[projects."%s".limits]\n%s\n' "$PWD" "$1" >>"$settings"
    "${@:2}"
}

# Usage: spins FILTER. The filter must hold for the box's figures while a process in it is busy.
spins() {
    local spinner
    spinner=$(lbox exec -- sh -c 'while :; do :; done >/dev/null 2>&1 & echo $!')
    prints true figure "$1" || spinner="$spinner failed"
    lbox exec -- kill "${spinner% failed}"
    [[ $spinner != *failed ]]
}

has_a_scope() {
    lbox up
    [[ $(scope) == */user@$UID.service/*/lbox-*.scope ]]
    prints '["cgroup",null,true]' figure '[.source, .memoryLimit, .processLimit <= 8192 and .processLimit > 80]'
}

# Usage: leaves_nothing COMMAND...
leaves_nothing() {
    local folder
    folder=$(scope)
    [[ -d $folder ]]
    "$@"
    eventually test ! -e "$folder"
    prints '' systemctl --user list-units --all --no-legend "${folder##*/}"
}
kill_supervisor() { kill -KILL "$(supervisor)"; }

is_unlimited() {
    lbox exec -- "${hog[@]}"
    lbox exec -- "${crowd[@]}"
    spins '.cpuPercent > 40'
}

runs_nested() {
    lbox net allow host:5000
    lbox exec -- podman pull --tls-verify=false host.lbox.internal:5000/busybox
    nested true
}
nested() { lbox exec -- podman run --rm host.lbox.internal:5000/busybox "$@"; }
nests_a_hog() { runs_nested && nested "${hog[@]}"; }

project free
check 'doctor finds a scope' says '^ok +limits .*scope from systemd' lbox doctor
check 'a box lives in a scope of the user, with a process cap' has_a_scope
check 'control: a box without limits takes memory, processes and the CPU' is_unlimited
check 'control: so does a nested container' nests_a_hog
check 'control: so does a run' lbox run -- "${hog[@]}"
check 'stop leaves no scope' leaves_nothing lbox stop

survives_a_hog() {
    local before
    before=$(supervisor)
    refuses "$killed" lbox exec -- "${hog[@]}"
    prints "$before" supervisor
    says 'lack of memory' lbox logs
    prints '[100663296,1]' figure '[.memoryLimit, .oomKills]'
}

# Each of these processes is smaller than the init, and together they are too much.
swarm='for i in $(seq 40); do dd if=/dev/zero bs=3M count=1 | sleep 20 & done; wait'

spares_the_init() {
    lbox up
    lbox exec -- sh -c "$swarm" || true
    prints true figure '.oomKills > 0'
}

loses_the_init() {
    refuses 'the box stopped' lbox exec -- sh -c "echo 0 >/proc/self/oom_score_adj; $swarm"
    says 'lack of memory' lbox logs
}

# Without nsdelegate, which systemd sets, the kernel lets a box write to the cgroup that it sees.
cannot_raise() {
    trap 'sudo mount -o remount,nsdelegate,memory_recursiveprot /sys/fs/cgroup' EXIT
    sudo mount --options-mode ignore -o remount,memory_recursiveprot /sys/fs/cgroup
    prints $'max\nmax' lbox exec --user root -- sh -ec 'mkdir /tmp/own; mount -t cgroup2 none /tmp/own; cd /tmp/own
        for file in memory.max pids.max; do echo max >$file; cat $file; done; ! mkdir more'
    refuses "$killed" lbox exec --user root -- "${hog[@]}"
    refuses "can't fork" lbox exec --user root -- "${crowd[@]}"
}

holds_a_nested_hog() {
    lbox up
    runs_nested
    refuses 'lack of memory' nested dd if=/dev/zero of=/dev/null bs=400M count=1
}

project tight '"privileged": true, "runArgs": ["--memory=96m", "--cpus=0.2", "--pids-limit=60"]'
check 'a box with limits starts' lbox up
check 'it sees them' prints $'100663296\n20000 100000\n60' \
    lbox exec -w /sys/fs/cgroup -- cat memory.max cpu.max pids.max
check 'a hog is killed, that is told, and the box runs on' survives_a_hog
check 'processes are limited' refuses 'limit of 60 processes' lbox exec -- "${crowd[@]}"
check 'the CPU is limited' spins '.cpuPercent < 35 and .cpuLimit == 0.2'
check 'root in a privileged box cannot raise them' cannot_raise
check 'a run has the limits of its project' refuses "$killed" lbox run -- "${hog[@]}"
check 'kill -9 leaves no scope' leaves_nothing kill_supervisor

project small '"runArgs": ["--memory=64m"]'
check 'the init is spared though it is the largest process' spares_the_init
check 'control: without the higher score of the others, it is killed' loses_the_init

project engine '"runArgs": ["--memory=190m"]'
check 'a nested container counts towards the limit' holds_a_nested_hog

project services '"image": null, "dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/"'
cat >.devcontainer/compose.yaml <<END
services:
  app: {image: $image, command: sleep 9999}
  db: {image: $image, command: sleep 9999, deploy: {resources: {limits: {memory: 64m}}}}
END
check 'a service has its own limit' refuses 'in the service db for lack' \
    sh -c 'lbox up && lbox exec --service db -- "$@"' - "${hog[@]}"
check 'control: the dev container beside it has none' lbox exec -- "${hog[@]}"
check 'stats has each service' prints '[["app",0],["db",1]]' figure '[.services[] | [.name, .oomKills]]'

caps_a_project() {
    says 'limit on memory is lowered to your cap' lbox up
    refuses "$killed" lbox exec -- "${hog[@]}"
}

project greedy '"runArgs": ["--memory=1g"]'
check 'a project cannot lift the cap in the settings' with_settings 'memory = "96m"' caps_a_project
check 'control: without the cap it has what it asks for' sh -c 'lbox stop && lbox exec -- "$@"' - "${hog[@]}"

project built '"image": null, "build": {"dockerfile": "Dockerfile"}'
printf '%s\n' "FROM $image" "RUN ${hog[*]}" >.devcontainer/Dockerfile
check 'the cap holds for a build' with_settings 'memory = "96m"' refuses "$killed" lbox build --no-cache
check 'control: without the cap it builds' lbox build --no-cache

# Usage: without_systemd CGROUP USER COMMAND...
without_systemd() {
    sudo unshare --mount sh -ec 'mount -t tmpfs none /run/systemd; echo $$ >"$1/cgroup.procs"; user=$2; shift 2
        exec setpriv --reuid "$user" --regid "$user" --init-groups --reset-env "$@"' - "$@"
}

uses_a_folder() {
    sudo mkdir -p "$handed/shell"
    says 'limits on memory are not enforced' without_systemd "$handed/shell" "$USER" lbox up
    lbox exec -- "${hog[@]}"
    lbox stop
    sudo chown -R "$USER" "$handed"
    without_systemd "$handed/shell" "$USER" lbox up
    [[ $(scope) == "$handed"/lbox-* ]]
    refuses "$killed" lbox exec -- "${hog[@]}"
    leaves_nothing kill_supervisor
}

root_takes_only_a_scope() {
    sudo chown -R root: . "$handed"
    trap 'sudo lbox rm --force' EXIT
    says 'limits on memory are not enforced' without_systemd "$handed/shell" root lbox up --image host
    prints '' find "$handed" -name 'lbox*'
    sudo lbox stop
    refuses "$killed" sudo lbox exec -- "${hog[@]}"
}

project plain '"runArgs": ["--memory=96m"]'
check 'without systemd, a cgroup is used once it is delegated, and is removed' uses_a_folder
project roots '"remoteUser": null, "runArgs": ["--memory=96m"]'
check 'root uses a scope, and no cgroup merely because it may' root_takes_only_a_scope
sudo rmdir "$handed/shell" "$handed"
