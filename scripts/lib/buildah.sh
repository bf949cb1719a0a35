# shellcheck shell=bash source-path=SCRIPTDIR
# The builder that lbox's builds are compared with.

# shellcheck source=editors.sh
source "$(dirname "${BASH_SOURCE[0]}")/editors.sh"

# The test lists where this very release departs from Docker's reference.
buildah_release=1.43.0

need_buildah() {
    need_packages bzip2 xz-utils
    if has micromamba; then
        once buildah from_conda buildah "buildah=$buildah_release"
    else
        once buildah buildah_from_source
    fi
    allow_user_namespaces lbox-tests-buildah "$cache/buildah/bin/buildah"
}

# Distributions have older releases, and its makers publish no program. Go fetches the compiler that it needs.
buildah_from_source() {
    need_packages gcc golang-go libc6-dev libseccomp-dev pkg-config runc
    GOTOOLCHAIN=auto GOPATH=$cache/go GOBIN=$cache/buildah/bin go install \
        -tags containers_image_openpgp,exclude_graphdriver_btrfs,seccomp \
        "github.com/containers/buildah/cmd/buildah@v$buildah_release"
}
