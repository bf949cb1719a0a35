#!/bin/sh
# Takes the place of sudo on the host image, whose programs are the host's own and read-only.
echo "lbox: this box runs on the host image, which has no sudo and cannot install packages." >&2
echo "For a full image, run 'lbox init' and then 'lbox rebuild' on the host." >&2
exit 1
