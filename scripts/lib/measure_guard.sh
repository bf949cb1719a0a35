# shellcheck shell=bash
# Part of measure.sh: `git status` on 20,000 files, through the git guard and without it.
# shellcheck disable=SC2154 # measure.sh sets these variables.

# Both run in one box, with the same git and the same files. The other's git folder is a copy that nothing guards.
measure_guard() {
    local project=$home/guarded
    say "Timing lbox: git status"
    in_project mkdir "$project"
    in_project cp -r .devcontainer "$project"
    in_project env --chdir "$project" python3 - <<'PYTHON'
import os
for folder in range(200):
    os.mkdir(str(folder))
    for file in range(100):
        with open(f"{folder}/{file}", "w") as out:
            print(folder, file, file=out)
PYTHON
    # Git reads every file that is as new as its index.
    sleep 1
    in_project env --chdir "$project" sh -ec 'git init -q; git add .
        git -c user.name=Bench -c user.email=bench@example.org -c gc.auto=0 commit -qm Files; git gc -q'
    in_project env --chdir "$project" lbox up &>"$work/log" || die "the box did not start: $(<"$work/log")"
    in_project env --chdir "$project" lbox exec -- python3 - "$((runs * 10))" \
        <"$repo/scripts/lib/time_status.py" >"$work/guard" 2>"$work/log" || die "git status failed: $(<"$work/log")"
    in_project env --chdir "$project" lbox rm --force &>"$work/log"
}

guard_rows() {
    printf '\n%-22s %12s %12s %8s %8s\n' "" guarded native ratio "at most"
    awk '{
        printf "%-22s %9.1f ms %9.1f ms %7.2fx %7.1fx  %s\n", "git status, 20k files", $1, $2, $1 / $2, 1.3,
            ($1 <= 1.3 * $2 ? "met" : "MISSED")
    }' "$work/guard"
}
