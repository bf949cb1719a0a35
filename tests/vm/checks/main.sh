# shellcheck shell=bash disable=SC2016,SC2154
# The main job: a project's box, from the pull to its removal.

in_a_login_session() {
    prints cgroup2fs stat --file-system --format %T /sys/fs/cgroup
    says '/session-.*\.scope$' cat /proc/self/cgroup
    eventually prints running systemctl --user is-system-running
    prints lo ls /sys/class/net
}

starts() {
    prints dev jq --raw-output .remoteUser <<<"$(lbox up --json)"
    eventually prints made cat created
}

runs_commands() {
    prints 1000 lbox exec -- id -u
    prints 0 lbox exec -u root -- id -u
    prints 7 eval 'lbox exec -- sh -c "exit 7" || echo $?'
    prints piped eval 'echo piped | lbox exec -- cat'
    says /dev/pts/ script --quiet --return --command 'lbox exec -- tty' /dev/null
}

shares_the_workspace() {
    lbox exec -- touch file
    prints ada stat --format %U file
}

keeps_the_host_out_of_reach() {
    echo secret >"$projects/outside"
    refuses 'No such file' lbox exec -u root -- cat "$projects/outside"
    says 'Seccomp:\s2' lbox exec -- cat /proc/self/status
}

hides_a_path() {
    lbox exec -- test -e .lboxignore
    prints '' lbox exec -u root -- sh -c 'umount .env; cat .env; true'
}

# The registry stands in for a server of the host's.
fetch_from_host() { lbox exec -- wget -q -O - http://host.lbox.internal:5000/v2/; }

reaches_only_what_is_allowed() {
    fails fetch_from_host
    lbox net allow host:5000
    prints '{}' fetch_from_host
}

forwards_a_port() {
    lbox exec -- sh -c 'echo served >/tmp/page && httpd -p 127.0.0.1:8123 -h /tmp'
    eventually prints served curl --silent http://localhost:8123/page
}

answers_ssh() {
    lbox ssh-config >"$projects/ssh_config"
    prints dev ssh -F "$projects/ssh_config" "$(lbox up --json | jq --raw-output .name).lbox" id -un
}

starts_again() {
    lbox exec -- sh -c 'echo kept >~/note'
    lbox stop
    eventually fails pgrep --uid ada lbox-supervisor
    prints kept lbox exec -- cat /home/dev/note
}

project app '"postCreateCommand": "echo made >created", "forwardPorts": [8123]'
echo secret >.env
echo .env >.lboxignore
check 'this is a login session with a user manager, cgroup v2 and no network' in_a_login_session
check 'doctor finds no fault' lbox doctor
check 'up pulls the image and runs postCreateCommand' starts
check 'exec passes users, statuses, input and a terminal' runs_commands
check "the box's new files are the user's" shares_the_workspace
check "the host's files are out of reach" keeps_the_host_out_of_reach
check 'a hidden path stays hidden from root' hides_a_path
check "a host's port is closed until it is allowed" reaches_only_what_is_allowed
check 'a port of the box answers on localhost' forwards_a_port
check 'ssh logs in' answers_ssh
check 'a stopped box starts again with its files' starts_again
