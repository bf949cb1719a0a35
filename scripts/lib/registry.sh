# shellcheck shell=bash source-path=SCRIPTDIR
# Writes images straight into docker-registry's storage format, in $cache/registry.

# shellcheck source=common.sh
[[ -v repo ]] || source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

storage=$cache/registry/docker/registry/v2

sha256() { sha256sum | cut -d' ' -f1; }

# Usage: store_blob MEDIA_TYPE <CONTENT. Prints its descriptor.
store_blob() {
    local draft hex
    mkdir -p "$storage"
    draft=$(mktemp --tmpdir="$storage")
    hex=$(tee "$draft" | sha256)
    jq --null-input --compact-output --arg type "$1" --arg hex "$hex" --argjson size "$(stat --format %s "$draft")" \
        '{mediaType: $type, digest: "sha256:\($hex)", size: $size}'
    chmod 644 "$draft"
    mkdir -p "$storage/blobs/sha256/${hex:0:2}/$hex"
    mv "$draft" "$storage/blobs/sha256/${hex:0:2}/$hex/data"
}

# Usage: link_blob REPOSITORY/PLACE DIGEST
link_blob() {
    mkdir -p "$storage/repositories/$1"
    printf %s "$2" >"$storage/repositories/$1/link"
}

# Stores the archive that the function `layer_NAME FILE` writes, unless that very function has been run before.
# Prints the path of a file that describes the layer.
need_layer() {
    local record archive
    record=$cache/registry/layers/$1-$(declare -f "layer_$1" | sha256).json
    if [[ ! -e $record ]]; then
        say "Making the $1 layer"
        mkdir -p "$(dirname "$record")"
        archive=$record.tar
        "layer_$1" "$archive" >&2
        gzip --no-name <"$archive" | store_blob application/vnd.oci.image.layer.v1.tar+gzip |
            jq --arg hex "$(sha256 <"$archive")" '{descriptor: ., diff_id: "sha256:\($hex)"}' >"$record.new"
        rm "$archive"
        mv "$record.new" "$record"
    fi
    echo "$record"
}

# Usage: layer_blob NAME. Prints the path of that layer's archive.
layer_blob() {
    local hex
    hex=$(jq --raw-output '.descriptor.digest | ltrimstr("sha256:")' "$(need_layer "$1")")
    echo "$storage/blobs/sha256/${hex:0:2}/$hex/data"
}

# Usage: [image_config=JSON] need_image NAME LAYER... Publishes NAME:latest.
need_image() {
    local name=$1 layer layers=() config manifest digest
    for layer in "${@:2}"; do layers+=("$(need_layer "$layer")"); done
    config=$(jq --slurp --arg arch "$(dpkg --print-architecture)" --argjson config "${image_config:-null}" '{
            architecture: $arch,
            os: "linux",
            config: ($config //
                {Env: ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], Cmd: ["/bin/sh"]}),
            rootfs: {type: "layers", diff_ids: map(.diff_id)},
            history: map({created: "1970-01-01T00:00:00Z"})
        }' "${layers[@]}" | store_blob application/vnd.oci.image.config.v1+json)
    manifest=$(jq --slurp --argjson config "$config" '{
            schemaVersion: 2,
            mediaType: "application/vnd.oci.image.manifest.v1+json",
            config: $config,
            layers: map(.descriptor)
        }' "${layers[@]}")
    for digest in $(jq --raw-output '.config.digest, .layers[].digest' <<<"$manifest"); do
        link_blob "$name/_layers/${digest/://}" "$digest"
    done
    digest=$(store_blob application/vnd.oci.image.manifest.v1+json <<<"$manifest" | jq --raw-output .digest)
    link_blob "$name/_manifests/revisions/${digest/://}" "$digest"
    link_blob "$name/_manifests/tags/latest/current" "$digest"
}
