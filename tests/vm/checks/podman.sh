# shellcheck shell=bash disable=SC2016,SC2154
# Containers inside a box, with Debian's Podman.

nested=host.lbox.internal:5000/busybox
podman() { lbox exec -- podman "$@"; }

pulls() {
    lbox up
    lbox net allow host:5000
    podman pull --tls-verify=false "$nested"
}

publishes_a_port() {
    podman run --detach --init --publish 8124:80 --volume "$(lbox exec -- pwd):/src" "$nested" httpd -f -h /src
    echo served >page
    eventually prints served lbox exec -- wget -q -O - http://127.0.0.1:8124/page
}

builds() {
    printf '%s\n' "FROM $nested" 'RUN echo built >/file' >Containerfile
    podman build --tag built .
    prints built podman run --rm --privileged built cat /file
}

project nested
check 'the engine starts and pulls an image' pulls
check 'a container runs as another user' prints 999 podman run --rm --user 999 "$nested" id -u
check 'a container serves the workspace on a published port' publishes_a_port
check 'an image builds, and runs privileged' builds
check 'the store is on kernel overlayfs' says 'Native Overlay Diff: "true"' podman info
