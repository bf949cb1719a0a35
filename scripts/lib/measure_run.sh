# shellcheck shell=bash
# Part of measure.sh: one command in a throw-away box, and in bubblewrap.
# shellcheck disable=SC2154 # measure.sh sets these variables.

measure_run() {
    local plain=$home/plain
    in_project mkdir "$plain"
    measure lbox run $((runs * 10)) true "lbox -C $plain run --net none -- true"
    measure lbox run-online $((runs * 10)) true "lbox -C $plain run -- true"
    measure bwrap run $((runs * 10)) true \
        "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --bind $plain $plain --chdir $plain true"
}

run_rows() {
    printf '\n%-22s %12s %12s %8s %8s\n' "" lbox bwrap ratio "at most"
    awk -v ours="$(median lbox run)" -v online="$(median lbox run-online)" -v theirs="$(median bwrap run)" 'BEGIN {
        printf "%-22s %9.1f ms %9.1f ms %7.2fx %7.1fx  %s\n", "run --net none true", ours, theirs, ours / theirs, 5,
            (ours <= 5 * theirs ? "met" : "MISSED")
        printf "%-22s %9.1f ms\n", "run true", online
    }'
}
