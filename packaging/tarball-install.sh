#!/bin/sh
# Installs or upgrades lbox from the unpacked tarball. Its copy in PREFIX/lib/lbox, named `uninstall`, undoes that.

set -eu
umask 022

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)
# Not in share/lbox, which under ~/.local is where lbox keeps its boxes.
record=lib/lbox/installed
heading='lbox files, version 1'
unit=share/systemd/user/lbox-ssh-agent.service

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

is_root() { [ "$(id -u)" = 0 ]; }

# Prints the paths, under the prefix, that the last installation made.
installed_files() {
    [ -e "$prefix/$record" ] || return 0
    [ "$(head -n 1 "$prefix/$record")" = "$heading" ] ||
        die "another version of lbox wrote $prefix/$record: run its $prefix/lib/lbox/uninstall"
    tail -n +2 "$prefix/$record"
}

remove_files() {
    while read -r file; do [ -z "$file" ] || rm -f "$prefix/$file"; done
}

choose_prefix() {
    if is_root; then prefix=/usr/local; else prefix=$HOME/.local; fi
    case $#:${1:-} in
    0:) ;;
    2:--prefix) prefix=$2 ;;
    1:--prefix=*) prefix=${1#*=} ;;
    *)
        echo "usage: $0 [--prefix FOLDER]    The default is $prefix." >&2
        [ "$1" = --help ] && exit 0 || exit 2
        ;;
    esac
    case $prefix in
    *[\"\'\\[:cntrl:]]*) die "systemd cannot run a program whose path has quotes or backslashes: choose another prefix" ;;
    /*) ;;
    *) die "the prefix must start with a slash" ;;
    esac
    for folder in "$prefix/bin" "$prefix/lib" "$prefix/share"; do
        { mkdir -p "$folder" && [ -w "$folder" ]; } || die "cannot write to $folder: use sudo, or choose another --prefix"
    done
    prefix=$(cd "$prefix" && pwd -P)
    [ "$prefix" != "$here" ] || die "that is the unpacked tarball itself: choose another prefix"
    if dpkg-query --search "$prefix/bin/lbox" >/dev/null 2>&1; then
        die "$prefix/bin/lbox belongs to a package: upgrade that, or choose another prefix"
    fi
}

# Renaming leaves the old binary to the boxes that run it. Usage: put FILE
put() {
    mkdir -p "$(dirname "$prefix/$1")"
    rm -f "$prefix/$1.new"
    cp -P "$here/$1" "$prefix/$1.new"
    mv -f "$prefix/$1.new" "$prefix/$1"
}

# The unit and the profile name the binary's path.
adapt_to_prefix() {
    escaped=$(printf %s "$prefix" | sed 's/%/%%/g; s/[&|]/\\&/g')
    sed "s|^ExecStart=/usr/bin/lbox|ExecStart=\"$escaped/bin/lbox\"|" "$here/$unit" >"$prefix/$unit"
    "$prefix/bin/lbox" doctor --apparmor-profile >"$prefix/lib/lbox/apparmor/profile"
}

install_files() {
    [ -f "$here/bin/lbox" ] || die "there is no $here/bin/lbox: run the copy of this script that is in the tarball"
    choose_prefix "$@"
    old=$(installed_files)
    new=$(cd "$here" && find bin lib share ! -type d | sort)
    # Recorded first, so that an installation that is cut short can be removed too.
    mkdir -p "$prefix/lib/lbox"
    printf '%s\n' "$heading" "$old" "$new" >"$prefix/$record"
    put lib/lbox/uninstall
    printf '%s\n' "$new" | while read -r file; do put "$file"; done
    printf '%s\n' "$old" | grep -vxF "$new" | remove_files
    printf '%s\n' "$heading" "$new" >"$prefix/$record"
    adapt_to_prefix
    if is_root; then "$prefix/lib/lbox/apparmor/profile.sh" add; fi

    echo "Installed $("$prefix/bin/lbox" --version). To remove it, run $prefix/lib/lbox/uninstall"
    found=$(command -v lbox) || found=
    if [ -z "$found" ]; then
        echo "Add $prefix/bin to your PATH."
    elif [ "$(readlink -f "$found")" != "$prefix/bin/lbox" ]; then
        echo "Your PATH has another lbox first: $found"
    fi
    echo "Next, run \`lbox doctor\`."
}

uninstall_files() {
    [ $# = 0 ] || die "$0 takes no arguments: it removes the lbox that it was installed with"
    prefix=${here%/lib/lbox}
    [ -e "$prefix/$record" ] || die "lbox is not installed in $prefix"
    [ -w "$prefix/$record" ] || die "cannot write to $prefix: use sudo"
    old=$(installed_files)
    if is_root && [ -x "$here/apparmor/profile.sh" ]; then "$here/apparmor/profile.sh" remove; fi
    printf '%s\n' "$old" "$record" | remove_files
    find "$prefix/share/doc/lbox" "$here/apparmor" -depth -type d -exec rmdir {} + 2>/dev/null || true
    rmdir "$here" 2>/dev/null || true
    echo "Removed lbox from $prefix. Your boxes, images, keys and settings are untouched."
}

if [ "$(basename -- "$0")" = uninstall ]; then uninstall_files "$@"; else install_files "$@"; fi
