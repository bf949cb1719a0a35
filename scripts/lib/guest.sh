# shellcheck shell=bash source-path=SCRIPTDIR
# A Debian machine under software emulation. It has no network card: ssh reaches it through a serial port.

# shellcheck source=editors.sh
source "$(dirname "${BASH_SOURCE[0]}")/editors.sh"
# shellcheck source=images.sh
source "$(dirname "${BASH_SOURCE[0]}")/images.sh"

# This guest's disk, sockets and console. Its `share` is the guest's /mnt/share.
guest=$cache/vm-guests/${VM:-default}

# After editing this, delete $cache/vm-system and $cache/vm-disk.
download_system() {
    local packages=(linux-image-amd64 systemd-sysv udev dbus dbus-user-session libpam-systemd apparmor zstd
        openssh-server sudo uidmap ca-certificates curl git iproute2 jq procps strace
        docker-registry podman crun netavark aardvark-dns catatonit iptables)
    mkdir "$cache/vm-system"
    bootstrap "$cache/vm-system/root.tar" "$(IFS=, && echo "${packages[*]}")"
}

# Usage: add_service ROOT NAME COMMAND
add_service() {
    printf '%s\n' '[Unit]' RequiresMountsFor=/mnt/{share,registry} '[Service]' "ExecStart=$3" \
        '[Install]' WantedBy=multi-user.target >"$1/etc/systemd/system/$2.service"
    systemctl_in "$1" enable "$2"
}

systemctl_in() { chroot "$1" systemctl --quiet "${@:2}"; }

# After editing this, delete $cache/vm-disk.
# The user `ada` has another uid than any image's user, and sudo for the checks that change the machine.
make_disk() {
    local root=$cache/vm-disk/root tag
    mkdir -p "$root"/{dev,mnt/share,mnt/registry,opt}
    tar --extract --numeric-owner --xattrs --xattrs-include '*' --file "$cache/vm-system/root.tar" --directory "$root"
    cp --archive "$cache/openvscode-server" "$root/opt/"
    ln -s /opt/openvscode-server/bin/openvscode-server "$root/usr/local/bin/"
    chroot "$root" useradd --create-home --uid 1234 --shell /bin/bash ada
    echo 'ada ALL=(ALL) NOPASSWD:ALL' >"$root/etc/sudoers.d/ada"
    echo guest >"$root/etc/hostname"
    echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
    echo 'nameserver 127.0.0.1' >"$root/etc/resolv.conf"
    for tag in share registry; do
        echo "$tag /mnt/$tag 9p ro,trans=virtio,version=9p2000.L,msize=512000" >>"$root/etc/fstab"
    done
    printf '%s\n' 'AuthorizedKeysFile /mnt/share/key.pub' 'StrictModes no' 'LoginGraceTime 0' \
        >"$root/etc/ssh/sshd_config.d/guest.conf"
    echo '{version: 0.1, http: {addr: "127.0.0.1:5000"}, log: {level: error, accesslog: {disabled: true}}, storage:
        {filesystem: {rootdirectory: /mnt/registry}, maintenance: {uploadpurging: {enabled: false}}}}' \
        >"$root/etc/docker/registry/config.yml"
    add_service "$root" serial-ssh "sh -c 'until test -e /run/sshd/ -a -e /dev/virtio-ports/ssh; do sleep 1; done; \
exec /usr/sbin/sshd -i <>/dev/virtio-ports/ssh >&0'"
    # Podman's services would load the kernel's modules, which lbox must get by itself.
    systemctl_in "$root" mask podman{,-restart}.service podman.socket podman-auto-update.timer
    systemctl_in "$root" mask e2scrub_reap.service apt-daily{,-upgrade}.timer
    cp "$root"/boot/vmlinuz-* "$cache/vm-disk/kernel"
    cp "$root"/boot/initrd.img-* "$cache/vm-disk/initrd"
    mke2fs -q -t ext4 -d "$root" "$cache/vm-disk/disk" 12G
    rm -rf "$root"
}

need_guest() {
    if ! grep -qx ID=debian /etc/os-release || [[ $(uname -m) != x86_64 ]]; then
        die "the guest is made from this machine's apt sources, which must be Debian's for x86-64"
    fi
    need_packages binutils e2fsprogs jq openssh-client qemu-system-x86 socat
    need_editor openvscode-server
    need_image busybox busybox
    once vm-system download_system
    once vm-disk make_disk
}

guest_is_up() { grep -qsF "$guest/pid" "/proc/$(cat "$guest/pid" 2>/dev/null || echo none)/cmdline"; }

# Usage: in_guest root|ada [SSH_ARGUMENTS...]. Each call as ada is a login of its own.
in_guest() { ssh -F "$guest/ssh_config" "$@"; }

new_guest() {
    rm -rf "$guest"
    mkdir -p "$guest/share"
    chmod 700 "$guest"
    cp --sparse=always "$cache/vm-disk/disk" "$guest/"
    ssh-keygen -q -t ed25519 -N '' -f "$guest/key"
    cp "$guest/key.pub" "$guest/share/"
    cat >"$guest/ssh_config" <<END
IdentityFile $guest/key
IdentitiesOnly yes
BatchMode yes
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
LogLevel error
# The serial port carries one connection for each boot, and all others go through it.
Host root
    User root
    ProxyCommand socat - UNIX-CONNECT:$guest/serial
    ControlPath $guest/control
Host ada
    User ada
    ProxyCommand ssh -F $guest/ssh_config -W 127.0.0.1:22 root
END
    boot_guest
}

boot_guest() {
    say "Booting the guest; its console is $guest/console"
    nice qemu-system-x86_64 -accel tcg -machine q35 -cpu Nehalem -smp "${CPUS:-1}" -m 3G \
        -nodefaults -display none -nic none -no-reboot -daemonize -pidfile "$guest/pid" \
        -kernel "$cache/vm-disk/kernel" -initrd "$cache/vm-disk/initrd" \
        -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off' -serial "file:$guest/console" \
        -drive "file=$guest/disk,format=raw,if=virtio,cache=unsafe" -device virtio-rng \
        -virtfs "local,path=$guest/share,mount_tag=share,security_model=none,readonly=on" \
        -virtfs "local,path=$cache/registry,mount_tag=registry,security_model=none,readonly=on" \
        -chardev "socket,id=ssh,path=$guest/serial,server=on,wait=off" \
        -device virtio-serial -device virtserialport,chardev=ssh,name=ssh
    rm -f "$guest/control"
    in_guest root -M -N -f -o ConnectTimeout=600 </dev/null &>"$guest/ssh.log" ||
        die "the guest did not answer: see $guest/console and $guest/ssh.log"
    in_guest root -n 'systemctl is-system-running --wait >/dev/null || systemctl --failed' >&2
}

await_guests_end() {
    local end=$((SECONDS + 300))
    while guest_is_up; do
        ((SECONDS < end)) || die "the guest does not stop: see $guest/console"
        sleep 0.2
    done
}

# logind stops a user's manager ten seconds after their last session has ended.
await_logout() {
    local end=$((SECONDS + 120))
    while [[ $(in_guest root -n loginctl show-user ada --property State 2>&1) =~ active|online ]]; do
        ((SECONDS < end)) || die "ada is still logged in to the guest: end any \`scripts/vm shell\`"
        sleep 1
    done
    sleep 15
}

reboot_guest() {
    # The connection may end before the answer comes.
    in_guest root -n systemctl reboot || true
    await_guests_end
    boot_guest
}

remove_guest() {
    if guest_is_up; then kill "$(<"$guest/pid")"; fi
    await_guests_end
    rm -rf "$guest"
}

# Usage: update_guest BINARY. Gives it that lbox and today's checks.
update_guest() {
    if [[ $1 -nt $guest/share/lbox || $1 -ot $guest/share/lbox ]]; then
        strip -o "$guest/share/lbox" "$1"
        in_guest root -n install /mnt/share/lbox /usr/local/bin/
        touch --reference "$1" "$guest/share/lbox"
    fi
    rm -rf "$guest/share/vm"
    cp --recursive tests/vm "$guest/share/"
}
