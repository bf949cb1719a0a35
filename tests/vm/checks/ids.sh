# shellcheck shell=bash disable=SC2016,SC2154
# This kernel cannot map the ids of an overlay, so lbox must choose its fallback unasked.

owns() {
    prints "$1" lbox exec -- stat -c %u:%g "$2"
    lbox exec -- touch "$2/new" new
    prints ada:ada stat --format %U:%G new
}

makes_a_layer() { compgen -G "$HOME/.local/share/lbox/reowned-v1/*-$1"; }

project user
lbox up 2>/dev/null
check 'the remote user owns their home' owns 1000:1000 /home/dev
check "the image's other files stay root's" refuses 'Permission denied' lbox exec -- touch /etc/new
check 'a layer of copies does that' makes_a_layer 1000-1000

project root '"remoteUser": "root"'
lbox up 2>/dev/null
check 'root as the remote user owns the image' owns 0:0 /etc
check "another user's files stay theirs" prints 1000 lbox exec -- stat -c %u /home/dev
check 'a layer of copies does that too' makes_a_layer 0-0
