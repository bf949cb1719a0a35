# shellcheck shell=bash
# Part of measure.sh: `lbox diff` of one changed file, in a small repository and in a large one.
# shellcheck disable=SC2154 # measure.sh sets these variables.

review_sizes=(100 50000)

measure_review() {
    local files folder
    for files in "${review_sizes[@]}"; do
        folder=$home/review-$files
        in_project python3 - "$folder" "$files" <<'PYTHON'
import pathlib, sys
for number in range(int(sys.argv[2])):
    file = pathlib.Path(sys.argv[1], str(number // 100), str(number))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{number}\n")
PYTHON
        in_project lbox -C "$folder" up --review &>"$work/log" || die "up --review failed: $(<"$work/log")"
        in_project lbox -C "$folder" exec -- sh -c 'echo changed >>0/0'
        measure lbox "diff-$files" $((runs * 4)) true "lbox -C $folder diff"
        grep --quiet '^+changed' "$work/log" || die "lbox diff did not show the change"
        measure lbox "review-$files" "$runs" "lbox -C $folder stop" "lbox -C $folder up"
        in_project lbox -C "$folder" discard --force &>"$work/log"
        in_project lbox -C "$folder" rm --force &>"$work/log"
    done
}

review_rows() {
    local files
    printf '\n%-22s %12s %12s\n' "review mode" "diff of one" up
    for files in "${review_sizes[@]}"; do
        printf '%-22s %9.1f ms %9.1f ms\n' "$files files" "$(median lbox "diff-$files")" "$(median lbox "review-$files")"
    done
}
