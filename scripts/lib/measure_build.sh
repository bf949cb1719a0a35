# shellcheck shell=bash
# Part of measure.sh: two small Features on an image that is already pulled, by lbox and by the peer.
# shellcheck disable=SC2154 # measure.sh sets these variables.

measure_build() {
    local project=$home/features
    local ours="lbox -C $project build"
    local theirs="devcontainer build --workspace-folder $project --docker-path podman"
    # With new content, neither tool has either Feature's step in its cache.
    local change="date +%s%N | tee $project/.devcontainer/one/stamp $project/.devcontainer/two/stamp && sync"
    make_features_project "$project/.devcontainer"
    measure lbox first-build "$runs" "$change" "$ours"
    measure lbox same-build $((runs * 4)) true "$ours"
    measure peer first-build "$runs" "$change" "$theirs"
    measure peer same-build "$runs" true "$theirs"
    name_peer
}

# Usage: make_features_project CONFIGURATION_FOLDER
make_features_project() {
    local name
    for name in one two; do
        mkdir -p "$1/$name"
        jq --null-input --arg id "$name" \
            '{id: $id, version: "1.0.0", options: {greeting: {type: "string", default: "hello"}}}' \
            >"$1/$name/devcontainer-feature.json"
        install /dev/stdin "$1/$name/install.sh" <<EOF
#!/bin/sh
printf '#!/bin/sh\necho %s\n' "\$GREETING" >/usr/local/bin/$name
chmod +x /usr/local/bin/$name
EOF
    done
    jq '.features = {"./one": {}, "./two": {greeting: "hi"}}' "$home/project/.devcontainer/devcontainer.json" \
        >"$1/devcontainer.json"
    chown -R "$user:" "$(dirname "$1")"
}

build_rows() {
    row "build of two Features" first-build 10
    row "unchanged build" same-build 50
}
