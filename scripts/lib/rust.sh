# shellcheck shell=bash source-path=SCRIPTDIR
# The Rust toolchain and the build. Under sudo both stay the user's, so that root leaves no files in the checkout.

# shellcheck source=common.sh
[[ -v repo ]] || source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

builder=root
if [[ $(stat --format %U "$repo") == "${SUDO_USER:-}" ]]; then builder=$SUDO_USER; fi

if [[ $builder == root ]]; then
    cargo_home=${CARGO_HOME:-$HOME/.cargo}
else
    cargo_home=${CARGO_HOME:-$(home_of "$builder")/.cargo}
fi
PATH=$cargo_home/bin:$PATH

as_builder() {
    if [[ $builder == root ]]; then "$@"; else as_user "$builder" "$@"; fi
}

cargo_is_at_least() {
    local found
    found=$(as_builder cargo --version 2>/dev/null | cut -d' ' -f2) || return 1
    printf '%s\n' "$1" "$found" | sort --version-sort --check=quiet
}

need_rust() {
    local wanted
    need_packages build-essential ca-certificates curl jq libseccomp-dev pkg-config
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    cargo_is_at_least "$wanted" && return

    # Chosen by a variable, so that the user's default toolchain stays as it is.
    export RUSTUP_TOOLCHAIN=$wanted
    cargo_is_at_least "$wanted" && return
    say "Installing Rust $wanted"
    if has rustup; then
        as_builder rustup toolchain install "$wanted" --profile default
    else
        curl --proto =https --fail --silent --show-error https://sh.rustup.rs |
            as_builder sh -s -- -y --no-modify-path --default-toolchain "$wanted"
    fi
}

# Builds lbox and prints the binary's path. Arguments go to `cargo build`.
build_lbox() {
    as_builder cargo build --locked --package lbox --message-format json-render-diagnostics "$@" |
        jq --raw-output 'select(.target.name == "lbox") | .executable // empty'
}

# Usage: install_lbox FOLDER [BUILD_ARGUMENTS...]. The checkout may lie where other users cannot enter.
install_lbox() {
    local binary
    say "Building lbox"
    binary=$(build_lbox "${@:2}")
    install -D "$binary" "$1/lbox"
    allow_user_namespaces "lbox-$(basename "$1")" "$1/lbox"
}
