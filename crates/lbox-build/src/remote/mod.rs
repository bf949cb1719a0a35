//! `ADD` of a URL or a git repository: from behind the build's gateway, and with no login of the user's.

mod git;
mod web;

use std::path::{Path, PathBuf};

use lbox_base::{Report, Result};
use lbox_recipe::Remote;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::run::Sandbox;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fetched {
    /// For a URL, a file with the name, mode and time that it has in the image. For git, a folder.
    pub path: PathBuf,
    /// Of the content, or the commit's id. It belongs in the step's cache key.
    pub digest: String,
}

/// Call it in a worker that does nothing else. `into` is an empty folder on disk.
pub fn fetch(remote: &Remote, sandbox: &Sandbox, into: &Path) -> Result<Fetched> {
    let (Remote::Url { url, .. } | Remote::Git { url, .. }) = remote;
    let url = parse(url)?;
    let fetched = match remote {
        Remote::Url { checksum, .. } => web::download(&url, checksum.as_deref(), sandbox, into),
        Remote::Git { reference, folder, checksum, keep_git_dir, .. } => {
            let checkout = git::Checkout {
                url: &url,
                reference: reference.as_deref().unwrap_or("HEAD"),
                folder: folder.as_deref().unwrap_or_default(),
                checksum: checksum.as_deref(),
                keep_git_dir: *keep_git_dir,
            };
            checkout.make(sandbox, into)
        }
    };
    fetched.map_err(|report| {
        report
            .during(format!("cannot fetch {}", without_secrets(&url)))
            .or_hint("check the URL and the network")
    })
}

fn parse(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https" | "git") && url.has_host() => Ok(url),
        _ if text.starts_with("ssh://") || !text.contains("://") => {
            Err(Report::new("ADD has no SSH key to log in with")
                .or_hint("use the repository's https:// URL, or `RUN --mount=type=ssh git clone`"))
        }
        _ => Err(Report::new("ADD's source is not a valid URL")
            .or_hint("write one that starts with https://, http:// or git:// and names a host")),
    }
}

/// A password or a token may have come from a build argument.
fn without_secrets(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{:.300}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}
