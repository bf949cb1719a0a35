//! Links the binary statically, so that it can be PID 1 in any image.
//!
//! `cargo install --git` ignores `.cargo/config.toml`, so `+crt-static` is not an option. Instead,
//! linker scripts under the names of the shared libraries send the linker to the static ones.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

const C_LIBRARY: &str = "GROUP(-l:libc.a -l:libgcc_eh.a -l:libgcc.a)";

fn main() -> io::Result<()> {
    for archive in ["libc.a", "libseccomp.a"].into_iter().filter(|archive| is_missing(archive)) {
        println!(
            "cargo::warning={archive} is missing. Install libc6-dev and libseccomp-dev on Debian or Ubuntu, \
             or glibc-static and libseccomp-static on Fedora. A binary built there runs on any distribution."
        );
    }
    let scripts = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    for (name, script) in [
        ("libc.so", C_LIBRARY),
        ("libgcc_s.so", C_LIBRARY),
        ("libm.so", "GROUP(-l:libm.a)"),
        ("libseccomp.so", "GROUP(-l:libseccomp.a)"),
    ] {
        fs::write(scripts.join(name), script)?;
    }
    println!("cargo::rustc-link-search=native={}", scripts.display());
    println!("cargo::rustc-link-arg=-static-pie");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

/// The compiler prints a whole path for a library that it can find.
fn is_missing(archive: &str) -> bool {
    let found = Command::new("cc").arg(format!("-print-file-name={archive}")).output();
    found.is_ok_and(|found| !found.stdout.starts_with(b"/"))
}
