#!/bin/sh
# Gives AppArmor the profile that lies beside this script, or takes it away. Usage, as root: profile.sh add|remove
# A profile that AppArmor cannot read would fail its service at every boot, so one older than 4.0 gets none.
# Nor does it need one: it cannot restrict user namespaces.

set -eu
PATH=$PATH:/usr/sbin:/sbin

profile=$(dirname "$0")/profile
installed=/etc/apparmor.d/$(sed -n 's/^profile \([^ ]*\) .*/\1/p' "$profile")

is_enforcing() { [ -d /sys/kernel/security/apparmor ] && ! ischroot 2>/dev/null; }

case ${1:-} in
add)
    apparmor_parser --skip-kernel-load --skip-cache "$profile" >/dev/null 2>&1 || exit 0
    install -m 644 "$profile" "$installed"
    if is_enforcing; then
        apparmor_parser --replace "$installed" || echo "AppArmor refused $installed: run \`lbox doctor\`" >&2
    fi
    ;;
remove)
    [ -f "$installed" ] || exit 0
    if is_enforcing; then apparmor_parser --remove "$installed" || true; fi
    rm "$installed"
    ;;
*)
    echo "usage: $0 add|remove" >&2
    exit 2
    ;;
esac
