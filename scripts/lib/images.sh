# shellcheck shell=bash source-path=SCRIPTDIR
# The layers of the images that tests and benchmarks use, made from the machine's own packages.
# Editing a `layer_*` function makes that layer again.

# shellcheck source=registry.sh
source "$(dirname "${BASH_SOURCE[0]}")/registry.sh"

# Usage: pack FOLDER ARCHIVE
pack() {
    tar --create --numeric-owner --sort name --file "$2" --directory "$1" .
    rm -rf "$1"
}

# Usage: copy_libraries ROOT PROGRAM...
copy_libraries() {
    # ldd fails on a static program.
    { ldd "${@:2}" 2>/dev/null || true; } | sed -nE 's|^\s(.* => )?(/\S+) \(.*|\2|p' | sort --unique |
        xargs --no-run-if-empty cp --dereference --parents --target-directory "$1"
}

# No C library at all. The user `dev` has uid 1000.
layer_busybox() {
    local root=$1.root applet
    need_packages busybox-static
    rm -rf "$root"
    mkdir -p "$root"/{bin,etc,home/dev,root,tmp,var}
    chmod 1777 "$root/tmp"
    chown 1000:1000 "$root/home/dev"
    cp /bin/busybox "$root/bin/"
    for applet in $(/bin/busybox --list); do
        [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"
    done
    printf '%s\n' root:x:0:0:root:/root:/bin/sh dev:x:1000:1000::/home/dev:/bin/sh \
        nobody:x:65534:65534::/:/bin/false >"$root/etc/passwd"
    printf '%s\n' root:x:0: tty:x:5: staff:x:50:dev dev:x:1000: nogroup:x:65534: >"$root/etc/group"
    pack "$root" "$1"
}

# Over busybox, this makes an image like Alpine.
layer_musl() {
    local root=$1.root
    need_packages musl
    rm -rf "$root"
    mkdir -p "$root"/{etc,lib}
    cp --dereference /lib/ld-musl-*.so.1 "$root/lib/"
    ln -s "$(basename /lib/ld-musl-*.so.1)" "$root/lib/libc.musl-$(uname -m).so.1"
    printf '%s\n' 'NAME="Alpine Linux"' ID=alpine VERSION_ID=3.21.0 >"$root/etc/os-release"
    pack "$root" "$1"
}

# Over busybox: the programs that `rsync` and `scp -O` start on the far side.
layer_copiers() {
    local root=$1.root
    need_packages openssh-client rsync
    rm -rf "$root"
    install -D --target-directory "$root/usr/bin" /usr/bin/{rsync,scp}
    copy_libraries "$root" /usr/bin/{rsync,scp}
    pack "$root" "$1"
}

# Usage: bootstrap ARCHIVE PACKAGES. The machine's own release, from its own apt sources, with the
# user `vscode` (uid 1000), who has sudo without a password.
# shellcheck disable=SC2016 # apt and mmdebstrap expand these.
bootstrap() {
    local suite sources
    need_packages mmdebstrap
    update_package_lists
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    sources=$(apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT) $(ORIGIN)' \
        'Identifier: Packages' "Codename: $suite" | sed -nE 's/ (Debian|Ubuntu)$//p' | sort --unique)
    [[ -n $sources ]] || die "apt has no source for $suite"
    rm -f "$1"
    mmdebstrap --quiet --variant=minbase --format=tar --skip=output/dev --include="$2" \
        --aptopt="$(apt-config dump Acquire::Check-Valid-Until Acquire::Check-Date Acquire::http Acquire::https)
            Acquire::Retries \"3\";" \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
        --customize-hook='chroot "$1" sh -c "! id ubuntu 2>/dev/null || userdel --remove ubuntu"' \
        --customize-hook='chroot "$1" useradd --create-home --uid 1000 --shell /bin/bash vscode' \
        --customize-hook='echo "vscode ALL=(ALL) NOPASSWD:ALL" >"$1/etc/sudoers.d/vscode"' \
        --customize-hook='rm -f "$1/etc/resolv.conf" "$1/etc/hostname" "$1/etc/apt/apt.conf.d/99mmdebstrap"' \
        "$suite" "$1" - <<<"$sources"
}

layer_debian() {
    bootstrap "$1" ca-certificates,curl,git,iproute2,iputils-ping,keyutils,libcap2-bin,openssh-client,procps,python3,sudo
}

# Over debian, this lays code-server out as its official image does.
layer_code_server() {
    local root=$1.root prefix=$cache/code-server
    local app=$root/usr/lib/code-server
    rm -rf "$root"
    mkdir -p "$root"/usr/{bin,lib}
    if [[ -d $prefix/share/code-server ]]; then
        cp --archive "$prefix/share/code-server" "$app"
    else
        cp --archive "$prefix/lib/node_modules/code-server" "$app"
    fi
    cp --dereference "$prefix/bin/node" "$app/lib/"
    ldd "$prefix/bin/node" | awk -v prefix="$prefix/" 'index($3, prefix) == 1 { print $3 }' |
        xargs --no-run-if-empty cp --dereference --target-directory "$app/lib"
    ln -s /usr/lib/code-server/bin/code-server "$root/usr/bin/code-server"
    pack "$root" "$1"
}

# Usage: pack_files ARCHIVE FOLDERS. Each folder has 100 files of 10 kB, which compress by a quarter.
pack_files() {
    local root=$1.root folder
    rm -rf "$root"
    for folder in $(seq "$2"); do
        mkdir -p "$root/opt/$folder"
        head --bytes 750000 /dev/urandom | base64 --wrap 0 | split --bytes 10000 - "$root/opt/$folder/"
    done
    pack "$root" "$1"
}

layer_files_1x() { pack_files "$1" 50; }
layer_files_10x() { pack_files "$1" 500; }

need_test_images() {
    need_image busybox busybox
    need_image musl busybox musl
    need_image copiers busybox copiers
    need_image debian debian
    need_image code-server debian code_server
}
