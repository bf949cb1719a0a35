# shellcheck shell=bash disable=SC2016,SC2154
# A box through a logout and a reboot.

leaves_marks() {
    lbox up
    lbox exec -- sh -c 'echo kept >~/note; sleep 9999 >/dev/null 2>&1 &'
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
    check 'after a reboot it is listed as stopped' says 'lasting.*stopped' lbox ls
    check 'it starts again with its files' prints kept lbox exec -- cat /home/dev/note
    ;;
esac
