#!/bin/sh
# An engine that was killed leaves its rules and bridges in the box's network namespace, where they would
# send published ports to containers that are gone. The box's own rules stay.
if command -v nft >/dev/null; then
    nft delete table inet netavark 2>/dev/null
fi
for tables in iptables ip6tables; do
    if rules=$("$tables-save" 2>/dev/null) && [ -n "$rules" ]; then
        printf '%s\n' "$rules" | grep -v NETAVARK | "$tables-restore"
    fi
done
for bridge in /sys/class/net/podman*; do
    if [ -e "$bridge" ] && command -v ip >/dev/null; then
        ip link delete "${bridge##*/}"
    fi
done
