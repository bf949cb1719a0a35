# shellcheck shell=bash
# Part of measure.sh: what boxes cost in memory and on disk, and how that grows.
# shellcheck disable=SC2154 # measure.sh sets these variables.

box_count=50

measure_scale() {
    mkdir "$work/scale"
    measure_one_box
    measure_many_boxes
    measure_growth 1x
    measure_growth 10x
}

kilobytes_on_disk() { du --summarize --block-size 1000 "$1" | cut -f1; }

measure_one_box() {
    local digest
    say "Measuring one box"
    in_project sh -c "$forget && lbox up" &>"$work/log" || die "$(<"$work/log")"
    lbox_memory >"$work/scale/idle"
    in_project lbox exec -- git status &>"$work/log" || die "$(<"$work/log")"
    lbox_memory >"$work/scale/used"
    kilobytes_on_disk "$home/.local/share/lbox" >"$work/scale/stored"
    in_project lbox rm --force &>"$work/log"

    mkdir "$work/unpacked"
    for digest in $(jq --raw-output '.layers[].digest' "$work/manifest.json"); do
        curl --silent --fail --noproxy '*' "http://${image/\//\/v2\/}/blobs/$digest" |
            tar --extract --gzip --directory "$work/unpacked"
    done
    kilobytes_on_disk "$work/unpacked" >"$work/scale/unpacked"
}

# Usage: in_every_box ARGUMENTS. Runs lbox in all of them at the same time.
in_every_box() {
    seq "$box_count" | in_project xargs --max-procs 0 -I{} lbox -C "$home/many/{}" "$@" &>"$work/log" ||
        die "lbox $* failed in one of $box_count boxes: $(tail -n 30 "$work/log")"
}

measure_many_boxes() {
    local number began
    say "Starting $box_count boxes"
    in_project mkdir "$home/many"
    for number in $(seq "$box_count"); do in_project cp --archive "$home/project" "$home/many/$number"; done
    began=${EPOCHREALTIME/[.,]/}
    in_every_box up
    echo $((${EPOCHREALTIME/[.,]/} - began)) >"$work/scale/many-microseconds"
    in_every_box exec -- git status
    lbox_memory >"$work/scale/many"
    measure lbox exec-among-many $((runs * 4)) true "lbox -C $home/many/1 exec -- true"
    measure lbox stopped-among-many $((runs * 4)) "lbox -C $home/many/1 stop" "lbox -C $home/many/1 up"
    in_every_box rm --force
}

# Usage: measure_growth SIZE. GNU time gives the peak memory of the largest process that lbox waited for.
measure_growth() {
    local project=$home/growth-$1
    in_project mkdir "$project"
    measure lbox "cold-$1" "$runs" "cd $project; $forget && sync" \
        "time --format %M --output $home/peak-$1 lbox -C $project up --image $image-$1"
    measure lbox "stopped-$1" $((runs * 4)) "lbox -C $project stop" "lbox -C $project up"
    in_project lbox -C "$project" rm --force &>"$work/log"
}

scale_rows() {
    local size
    awk -v idle="$(<"$work/scale/idle")" -v used="$(<"$work/scale/used")" \
        -v many="$(<"$work/scale/many")" -v count="$box_count" \
        -v stored="$(<"$work/scale/stored")" -v unpacked="$(<"$work/scale/unpacked")" \
        -v up="$(<"$work/scale/many-microseconds")" -v run="$(median lbox exec-among-many)" \
        -v stopped="$(median lbox stopped-among-many)" 'BEGIN {
        idle *= 1024 / 1e6
        printf "\nAn idle box takes %.1f MB PSS; the target is under 12 MB: %s\n", idle, (idle < 12 ? "met" : "MISSED")
        printf "After a git status in it, it takes %.1f MB.\n", used * 1024 / 1e6
        printf "It takes %.1f MB of disk, and its unpacked image %.1f MB: %.3fx; the target is at most 1.1x: %s\n",
            stored / 1e3, unpacked / 1e3, stored / unpacked, (stored <= 1.1 * unpacked ? "met" : "MISSED")
        printf "%d new boxes start together in %.2f s, and take %.1f MB PSS each.\n", count, up / 1e6, many * 1024 / 1e6 / count
        printf "Among them, exec takes %.1f ms, and up of a stopped box %.1f ms.\n", run, stopped
    }'
    printf '\n%-22s %12s %12s %12s\n' "1x: 5,000 files, 50 MB" "cold up" "its memory" "stopped"
    for size in 1x 10x; do
        printf '%-22s %9.1f ms %9d MB %9.1f ms\n' "$size" "$(median lbox "cold-$size")" \
            $(($(<"$home/peak-$size") * 1024 / 1000000)) "$(median lbox "stopped-$size")"
    done
}
