# shellcheck shell=bash
# Part of measure.sh: a stopped app and its PostgreSQL, started by lbox and by the peer with Docker's Compose.
# The app does not depend on the database's health, so neither tool waits for the database's own start.
# shellcheck disable=SC2154 # measure.sh sets these variables.

measure_compose() {
    local project=$home/shop socket=/run/bench/podman.sock service
    local peer="env DOCKER_HOST=unix://$socket PODMAN_COMPOSE_PROVIDER=$cache/docker/bin/docker-compose devcontainer"
    local options="--workspace-folder $project --docker-path podman"
    options+=" --docker-compose-path $cache/docker/bin/docker-compose"
    # A database that is stopped while it starts would spend the next run recovering.
    local await="timeout 60 $work/await-database"
    printf '#!/bin/sh\nuntil "$@" pg_isready --quiet --host localhost; do sleep 0.1; done\n' |
        install /dev/stdin "$work/await-database"
    make_compose_project "$project"

    in_project lbox -C "$project" up &>"$work/log" || die "lbox up failed: $(<"$work/log")"
    measure lbox compose "$runs" "$await lbox -C $project exec --service db -- && lbox -C $project stop" \
        "lbox -C $project up"
    in_project lbox -C "$project" rm --force &>"$work/log"

    # Compose reaches Podman through its API, whose start is not timed.
    in_project podman info &>"$work/log" || die "Podman does not work: $(<"$work/log")"
    in_project sh -c "echo \$\$ >$socket.pid; exec podman system service --time 0 unix://$socket" \
        &>"$work/service.log" &
    curl --silent --fail --retry 20 --retry-all-errors --retry-delay 1 --unix-socket "$socket" \
        http://localhost/_ping >/dev/null || die "Podman's API did not start: $(<"$work/service.log")"
    service=$(<"$socket.pid")
    # shellcheck disable=SC2086 # These hold several words.
    in_project $peer up $options &>"$work/log" || die "the peer failed: $(tail -n 30 "$work/log")"
    measure peer compose "$runs" \
        "$await podman exec shop-db-1 && podman stop --time 0 shop-app-1 && podman stop shop-db-1" "$peer up $options"
    in_project podman rm --all --force --depend --time 0 &>"$work/log"
    kill "$service"
    name_peer
}

# Usage: make_compose_project FOLDER
make_compose_project() {
    mkdir -p "$1/.devcontainer"
    jq --null-input '{dockerComposeFile: "compose.yml", service: "app", workspaceFolder: "/workspace",
        remoteUser: "vscode", updateRemoteUserUID: false}' >"$1/.devcontainer/devcontainer.json"
    cat >"$1/.devcontainer/compose.yml" <<END
name: shop
services:
  app:
    image: $image
    command: sleep infinity
    volumes: [..:/workspace]
    depends_on: [db]
  db:
    image: 127.0.0.1:5000/postgres
    environment: {POSTGRES_PASSWORD: postgres}
    volumes: [data:/var/lib/postgresql/data]
volumes:
  data:
END
    chown -R "$user:" "$1"
}
