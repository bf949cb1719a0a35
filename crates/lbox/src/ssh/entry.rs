//! A box's block in an SSH config.

use std::env;
use std::path::{Path, PathBuf};

use lbox_base::{Context as _, Dirs, Report, Result};
use lbox_ssh::HostKey;

use super::{SUFFIX, known_hosts_file};
use crate::context::Context;

/// Of two values for an option ssh takes the first, so these win over a later `Host *`.
const OPTIONS: &[&str] = &[
    "GlobalKnownHostsFile /dev/null",
    "StrictHostKeyChecking yes",
    "HostKeyAlgorithms ssh-ed25519",
    "UpdateHostKeys no",
    "CheckHostIP no",
    "VerifyHostKeyDNS no",
    "CanonicalizeHostname no",
    "ForwardAgent no",
    "ForwardX11 no",
    "IdentityAgent none",
    "PubkeyAuthentication no",
    "PreferredAuthentications none",
    "ProxyUseFdpass no",
];

#[derive(Debug)]
pub struct Entry {
    pub host: String,
    /// The public key.
    pub host_key: String,
    pub text: String,
}

impl Entry {
    pub fn new(name: &str, key: &HostKey, program: &Path, dirs: &Dirs) -> Result<Self> {
        Ok(Self {
            host: format!("{name}{SUFFIX}"),
            host_key: key.public()?,
            text: text(name, program, dirs)?,
        })
    }
}

/// The lbox that entries run.
pub fn own_program(context: &Context) -> Result<PathBuf> {
    let program = env::current_exe().context("cannot find lbox's own path")?;
    if context.reach().includes(&program) {
        let report = Report::new(format!("a box can write to {}, which ssh would run", program.display()));
        return Err(report.or_hint("install lbox outside your projects"));
    }
    // `env` would take a path with `=` for a variable.
    writable(&program, &["="])?;
    Ok(program)
}

fn text(name: &str, program: &Path, dirs: &Dirs) -> Result<String> {
    let is_label = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if name.is_empty() || name.starts_with('-') || !name.chars().all(is_label) {
        return Err(
            Report::new(format!("{name:?} cannot be a host name")).or_hint("`lbox rebuild` names it afresh")
        );
    }
    let host = format!("{name}{SUFFIX}");
    let known_hosts = format!("\"{}\"", escape(writable(&known_hosts_file(dirs), &["${"])?, "\\\""));
    let own = [
        format!("HostName {host}"),
        format!("ProxyCommand {}", proxy_command(&host, program, dirs)?),
        format!("HostKeyAlias {host}"),
        format!("UserKnownHostsFile {known_hosts}"),
    ];
    let options = own.iter().map(String::as_str).chain(OPTIONS.iter().copied());
    Ok(options.fold(format!("Host {host}"), |text, option| format!("{text}\n    {option}")))
}

/// An editor may have other variables than the shell in which the box was made, so the command names
/// lbox's folders. With `-C`, root acts as the owner of the box, wherever ssh is started.
fn proxy_command(host: &str, program: &Path, dirs: &Dirs) -> Result<String> {
    let mut words = vec!["/usr/bin/env".to_owned()];
    for (kind, folder) in [("CONFIG", &dirs.config), ("DATA", &dirs.data), ("CACHE", &dirs.cache)] {
        words.push(format!("XDG_{kind}_HOME={}", writable(folder.parent().unwrap_or(folder), &[])?));
    }
    let (program, data) = (writable(program, &[])?, writable(&dirs.data, &[])?);
    words.extend([program, "-C", data, "ssh", "--stdio", host].map(String::from));
    Ok(words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
}

/// In double quotes, since some editors split the command themselves and know no others.
fn quote(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-=+".contains(c));
    if is_plain { word.into() } else { format!("\"{}\"", escape(word, "\\\"$`")) }
}

fn escape(text: &str, special: &str) -> String {
    let escaped = |c: char| if special.contains(c) { format!("\\{c}") } else { c.to_string() };
    text.chars().map(escaped).collect::<String>().replace('%', "%%")
}

/// The format has no way to write some characters.
fn writable<'a>(path: &'a Path, forbidden: &[&str]) -> Result<&'a str> {
    let is_fit =
        |text: &&str| !text.contains(char::is_control) && !forbidden.iter().any(|it| text.contains(it));
    path.to_str().filter(is_fit).ok_or_else(|| {
        Report::new(format!("an SSH config cannot name {path:?}")).or_hint("move it to a plainer path")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_paths_stay_text() {
        let entry = |name, program: &str, home: &str| {
            text(name, program.as_ref(), &Dirs::new(home.as_ref(), |_| None))
        };
        let odd = entry("app", "/my bin/lbox", r#"/a"b%h$(c)"#).unwrap();
        assert!(odd.contains(r#" "/my bin/lbox" -C "/a\"b%%h\$(c)/.local/share/lbox" ssh --stdio app.lbox"#));
        assert!(odd.contains(r#"UserKnownHostsFile "/a\"b%%h$(c)/.local/share/lbox/ssh/known_hosts""#));
        for (name, program, home) in [
            ("*", "/lbox", "/home"),
            ("a\nHost b", "/lbox", "/home"),
            ("app", "/lbox", "/home\nForwardAgent yes"),
            ("app", "/lbox", "/${HOME}"),
        ] {
            assert!(entry(name, program, home).is_err(), "{name} {program} {home}");
        }
    }
}
