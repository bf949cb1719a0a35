# shellcheck shell=bash disable=SC2016,SC2154
# A box through a logout and a reboot.

leaves_marks() {
    git init --quiet --initial-branch main
    cat >server <<'END'
trap 'sleep 2; cat .git/HEAD >>farewell 2>&1; exit' TERM
sleep 9999 &
wait
END
    lbox up
    lbox exec -- sh -c 'echo kept >~/note; sh server >/dev/null 2>&1 &'
}

project lasting
case $stage in
start)
    check 'a box starts' leaves_marks
    continue_after logout
    ;;
logout)
    check 'it runs on after the last logout' says 'sleep 9999' lbox exec -- ps
    continue_after reboot
    ;;
reboot)
    check 'at shutdown its processes had time to end, and the git guard' prints 'ref: refs/heads/main' cat farewell
    check 'after the reboot it is listed as stopped' says 'lasting.*stopped' lbox ls
    check 'it starts again with its files' prints kept lbox exec -- cat /home/dev/note
    ;;
esac
