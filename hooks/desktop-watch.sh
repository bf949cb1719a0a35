#!/bin/sh
# Usage: watch SEEN_DIR EXPECTED SERVER_FOLDER...
# Waits for a desktop editor's window that no other watcher has seen, and prints "KIND FOLDER PID".
# KIND is "opened" for the window that `lbox open` announced in the file EXPECTED, and otherwise "attached".
seen=$1 expected=$2
shift 2
mkdir -p "$seen" || exit

while :; do
    # Each window has an extension host, or in Zed a proxy. The brackets keep this script from matching.
    # shellcheck disable=SC2013
    for file in $(grep -ls -e '--type=extension[H]ost' -e 'zed-remote-[s]erver' /proc/[0-9]*/cmdline); do
        process=${file%/*}
        # Whole arguments count, or the shell that ssh starts around a proxy would be a second window.
        words=$(tr '\0' '|' <"$file") || continue
        for folder; do
            case $words in
            *"/$folder/"*"|--type=extension"[H]ost* | *"$folder/zed-remote-"[s]erver*"|proxy|"*) ;;
            *) continue ;;
            esac
            case $words in *--reconnect*) continue ;; esac
            # The Dev Containers extension looks after its own windows.
            grep -qs REMOTE_CONTAINERS=true "$process/environ" && continue
            # Process ids come round again, but not with the same start time.
            started=$(sed 's/.*) //' "$process/stat" | cut -d ' ' -f 20)
            mkdir "$seen/${process##*/}-$started" || continue
            kind=attached
            [ -n "$(find "$expected" -mmin -10)" ] && rm "$expected" && kind=opened
            echo "$kind $folder ${process##*/}"
            exit
        done
    done
    sleep 1 || exit
done 2>/dev/null
