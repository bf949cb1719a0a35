//! lbox builds for the machine that it runs on.

use lbox_base::Result;

use super::Variables;
use crate::error::{fault, quoted};

/// The name that images use for an architecture.
fn canonical(architecture: &str) -> &str {
    match architecture {
        "x86_64" | "x86-64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

fn native() -> &'static str {
    canonical(std::env::consts::ARCH)
}

/// Accepts `[linux/]ARCHITECTURE[/VARIANT]` for this machine's architecture, and a platform that names none.
pub fn check(platform: &str) -> Result<()> {
    let lower = platform.to_ascii_lowercase();
    let architecture = lower.strip_prefix("linux/").unwrap_or(&lower).split('/').next().unwrap_or_default();
    if matches!(lower.as_str(), "" | "linux" | "local") || canonical(architecture) == native() {
        return Ok(());
    }
    let message = format!("cannot build for {} on linux/{}", quoted(platform), native());
    Err(fault(message, "remove `--platform`, or use a machine of that kind: lbox emulates no other"))
}

pub fn arguments() -> Variables {
    let platform = format!("linux/{}", native());
    let facts =
        [("PLATFORM", &*platform), ("OS", "linux"), ("OSVERSION", ""), ("ARCH", native()), ("VARIANT", "")];
    let of_side = |side| facts.map(|(name, value)| (format!("{side}{name}"), value.to_owned()));
    ["BUILD", "TARGET"].into_iter().flat_map(of_side).collect()
}
