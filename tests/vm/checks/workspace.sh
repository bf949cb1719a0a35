# shellcheck shell=bash disable=SC2016,SC2154
# The git guard, review mode and throw-away boxes, on the host image, which has git.

repository() {
    mkdir "$projects/$1"
    cd "$projects/$1" || exit
    git init --quiet --initial-branch main
    git config user.name Ada
    git config user.email ada@example.com
    echo one | tee edited >deleted
    git add . && git commit --quiet --message first
}

commits_through_the_guard() {
    lbox up
    prints 65735546 lbox exec -- stat --file-system --format %t .git
    lbox exec -- sh -ec 'echo two >edited; git commit -am second; echo three >edited; git stash; git gc; git fsck'
    prints second git log --max-count 1 --format=%s
    git fsck
    git commit --allow-empty --message third
    eventually prints third lbox exec -- git log --max-count 1 --format=%s
}

keeps_config_and_hooks_apart() {
    lbox exec -- sh -ec 'git config core.pager planted; echo planted >.git/hooks/pre-commit'
    prints planted lbox exec -- git config core.pager
    fails grep --recursive planted .git
}

holds_changes_back() {
    lbox up --review
    lbox exec -- sh -ec 'echo two >edited; rm deleted; git commit -am second; mkdir new; echo new >new/file'
    prints '' git status --short
    says '^\+two' lbox diff
    says '^deleted file' lbox diff
}

applies() {
    lbox apply
    prints $'two\nnew' cat edited new/file
    test ! -e deleted
    prints second git log --max-count 1 --format=%s --branches=lbox
}

runs_once() {
    lbox run -- touch made
    prints ada stat --format %U made
    refuses 'Read-only' lbox run --net none --read-only -- rm made
    prints /bin/busybox lbox run --image "$image" -- ls /bin/busybox
}

repository guarded
check 'git works through the guard' commits_through_the_guard
check "the box's git config and hooks stay in the box" keeps_config_and_hooks_apart
repository reviewed
check 'review mode holds changes back, and diff shows them' holds_changes_back
check 'apply brings files and commits out' applies
repository thrown-away
check 'run works on the host image, read-only, and on a pulled one' runs_once
