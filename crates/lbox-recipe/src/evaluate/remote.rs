//! The sources of `ADD` that are downloads or Git repositories.

use lbox_base::Result;

use crate::Remote;
use crate::error::{invalid, unknown};
use crate::syntax::boolean;

const GIT_KEYS: [&str; 7] = ["ref", "branch", "tag", "subdir", "checksum", "commit", "keep-git-dir"];

/// What the flags ask for.
pub struct Wishes {
    pub checksum: Option<String>,
    pub unpack: bool,
    pub keep_git_dir: bool,
}

pub fn is_web(source: &str) -> bool {
    source.starts_with("http://") || source.starts_with("https://")
}

/// `None` is a path in the context.
pub fn parse(source: &str, wishes: Wishes) -> Result<Option<Remote>> {
    let (address, fragment) = source.split_once('#').unwrap_or((source, ""));
    let (url, query) = address.split_once('?').unwrap_or((address, ""));
    if is_git(url) {
        return git(url, query, fragment, wishes).map(Some);
    }
    if !is_web(source) {
        return Ok(None);
    }
    let Wishes { checksum, unpack, .. } = wishes;
    if let Some(checksum) = checksum.as_deref().filter(|checksum| !is_digest(checksum)) {
        return Err(invalid(checksum, "a checksum", "write `sha256:` and 64 hexadecimal digits"));
    }
    Ok(Some(Remote::Url { url: source.into(), checksum, unpack }))
}

fn is_git(url: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let login = url.split_once(':').and_then(|(login, _)| login.split_once('@'));
    login.is_some_and(|(user, host)| is_name(user) && is_name(host))
        || url.starts_with("git://")
        || url.starts_with("ssh://")
        || (is_web(url) && url.ends_with(".git"))
}

/// From `URL#reference:folder`, or `URL?branch=main&subdir=folder`.
fn git(url: &str, query: &str, fragment: &str, wishes: Wishes) -> Result<Remote> {
    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let (reference, folder) = fragment.split_once(':').unwrap_or((fragment, ""));
    let (mut reference, mut folder) = (given(reference), given(folder));
    let Wishes { mut checksum, mut keep_git_dir, .. } = wishes;
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*key {
            "ref" => reference = given(&value),
            "branch" => reference = Some(format!("refs/heads/{value}")),
            "tag" => reference = Some(format!("refs/tags/{value}")),
            "subdir" => folder = given(&value),
            "checksum" | "commit" => checksum = checksum.or(given(&value)),
            "keep-git-dir" => keep_git_dir = value.is_empty() || boolean(&value)?,
            _ => return Err(unknown("option of a Git URL", &key, &GIT_KEYS)),
        }
    }
    if let Some(checksum) = checksum.as_deref().filter(|checksum| !is_hex(checksum)) {
        return Err(invalid(checksum, "a commit", "write the commit's hash, or the start of it"));
    }
    Ok(Remote::Git { url: url.into(), reference, folder, checksum, keep_git_dir })
}

fn is_digest(text: &str) -> bool {
    let (algorithm, hex) = text.split_once(':').unwrap_or_default();
    matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128)) && is_hex(hex)
}

fn is_hex(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_hexdigit())
}
