//! The sources of `ADD` that are downloads or Git repositories.

use lbox_base::Result;

use crate::Remote;
use crate::error::{fault, invalid, quoted, unknown};
use crate::syntax::boolean;

const GIT_KEYS: [&str; 7] = ["ref", "branch", "tag", "subdir", "checksum", "commit", "keep-git-dir"];

/// What the flags ask for.
#[derive(Clone)]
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
            "ref" => set_once(&mut reference, "", &value)?,
            "branch" => set_once(&mut reference, "refs/heads/", &value)?,
            "tag" => set_once(&mut reference, "refs/tags/", &value)?,
            "subdir" => set_once(&mut folder, "", &value)?,
            "checksum" | "commit" => set_once(&mut checksum, "", &value)?,
            "keep-git-dir" => keep_git_dir = value.is_empty() || boolean(&value)?,
            _ => return Err(unknown("option of a Git URL", &key, &GIT_KEYS)),
        }
    }
    if let Some(checksum) = checksum.as_deref().filter(|checksum| !is_hex(checksum)) {
        return Err(invalid(checksum, "a commit", "write the commit's hash, or the start of it"));
    }
    Ok(Remote::Git { url: url.into(), reference, folder, checksum, keep_git_dir })
}

/// Sets `slot` to `value`, with `prefix` if it lacks that. Two spellings of one wish must agree.
fn set_once(slot: &mut Option<String>, prefix: &str, value: &str) -> Result<()> {
    if value.is_empty() {
        return Err(fault("an option of the Git URL has no value", "give it one, or remove it"));
    }
    let new = format!("{prefix}{}", value.strip_prefix(prefix).unwrap_or(value));
    match slot.get_or_insert_with(|| new.clone()) {
        old if *old == new => Ok(()),
        old => Err(fault(format!("{} contradicts {}", quoted(value), quoted(old)), "remove one")),
    }
}

fn is_digest(text: &str) -> bool {
    let (algorithm, hex) = text.split_once(':').unwrap_or_default();
    matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128)) && is_hex(hex)
}

fn is_hex(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_hexdigit())
}
