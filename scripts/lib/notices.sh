# shellcheck shell=bash source-path=SCRIPTDIR
# The licence notices of all that is linked into the binary, from the sources and libraries that this machine builds with.

# shellcheck source=rust.sh
[[ -v builder ]] || source "$(dirname "${BASH_SOURCE[0]}")/rust.sh"

rule=$(printf '=%.0s' {1..100})

heading() { printf '\n%s\n%s\n%s\n\n' "$rule" "$1" "$rule"; }

# Prints a line for each crate: name and version, folder, licence and authors, with tabs between.
linked_crates() {
    local tree
    tree=$(as_builder cargo tree --locked --quiet --package lbox --edges normal,no-proc-macro --prefix none --format '{p}')
    as_builder cargo metadata --locked --quiet --format-version 1 \
        --filter-platform "$(as_builder rustc --print host-tuple)" |
        jq --raw-output --arg tree "$tree" '
            ($tree | split("\n") | map(split(" ")[:2] | join(" ")) | INDEX(.)) as $linked
            | .packages[] | select(.source and $linked["\(.name) v\(.version)"])
            | ["\(.name) \(.version)", (.manifest_path | rtrimstr("/Cargo.toml")), .license // "see below",
                (.authors | join(", "))] | @tsv'
}

# Prints the distribution's packages that hold the static libraries.
linked_packages() {
    local archive
    for archive in libc.a libgcc_eh.a libseccomp.a; do
        dpkg-query --search "$(realpath "$(cc "-print-file-name=$archive")")" | sed 's/: .*//'
    done
}

# As a control file's Built-Using has them.
# shellcheck disable=SC2016 # dpkg-query expands these.
linked_sources() {
    linked_packages | xargs dpkg-query --show --showformat '${source:Package} (= ${source:Version})\n' |
        paste --serial --delimiters , | sed 's/,/, /g'
}

# Usage: crate_notices STANDARD_TEXTS. Many crates carry the same text, which is printed once.
crate_notices() {
    local crates crate folder licence authors files file sum standard
    local -A first
    crates=$(linked_crates)
    while IFS=$'\t' read -r crate folder licence authors; do
        heading "$crate: $licence"
        [[ -z $authors ]] || echo "By $authors"
        files=$(find "$folder" -name '.*' -prune -o -type f -regextype posix-extended \
            -iregex '.*/((un)?licen[cs]e|copying|copyright|notice)[^/]*' ! -name '*.rs' -exec sha256sum {} + |
            sort --key 2)
        if [[ -z $files ]]; then
            standard=$(grep --only-matching --extended-regexp 'Apache-2\.0|MIT' <<<"$licence") ||
                die "$crate has no licence file, and there is no standard text for $licence"
            files=$(sha256sum "$1/${standard%%$'\n'*}.txt")
            echo "It has no licence file, so this is the standard text."
        fi
        while read -r sum file; do
            if [[ -v first[$sum] ]]; then
                printf '\n--- %s: the same as %s\n' "${file##*/}" "${first[$sum]}"
            else
                first[$sum]="${file##*/} of $crate"
                printf '\n--- %s\n\n%s\n' "${file##*/}" "$(<"$file")"
            fi
        done <<<"$files"
    done <<<"$crates"
}

# Usage: write_notices FOLDER
write_notices() {
    local rust package text
    rust=$(as_builder rustc --print sysroot)/share/doc/rust
    [[ -f $rust/COPYRIGHT-library.html ]] || die "$rust lacks the standard library's notices: use a Rust from rustup"
    install -D -m 644 "$rust/COPYRIGHT-library.html" "$1/rust-standard-library.html"
    crate_notices "$rust/licenses" >"$1/crates.txt"
    {
        echo "Linked statically and unchanged, from these source packages of $(
            sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release
        ):"
        linked_sources
        for package in $(linked_packages); do
            heading "$package"
            cat "/usr/share/doc/${package%:*}/copyright" || die "this machine has had the notices of $package removed"
        done
        # Those refer to these, which other distributions keep elsewhere.
        for text in LGPL-2.1 GPL-2 GPL-3; do
            heading "/usr/share/common-licenses/$text"
            cat "/usr/share/common-licenses/$text"
        done
    } >"$1/c-libraries.txt"
}
