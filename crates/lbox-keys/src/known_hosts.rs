//! Finds the names of a host from its key, which is all that a login request carries.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use base64ct::{Base64, Encoding};
use ring::hmac;
use ssh_key::{Certificate, HashAlg, PublicKey};

use crate::files::{is_beyond, read_text};
use crate::key::without_certificate;
use crate::pattern;
use crate::ssh_config::SshConfig;

const DEFAULT_PORT: u16 = 22;
const MAX_HOST: usize = 255;
const USER_FILES: [&str; 2] = [".ssh/known_hosts", ".ssh/known_hosts2"];
const SYSTEM_FILES: [&str; 2] = ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"];
/// Tried against hashed entries, whose names cannot be read.
const FORGES: [&str; 8] = [
    "github.com",
    "[ssh.github.com]:443",
    "gitlab.com",
    "[altssh.gitlab.com]:443",
    "bitbucket.org",
    "codeberg.org",
    "git.sr.ht",
    "ssh.dev.azure.com",
];

#[derive(Debug)]
pub struct KnownHosts {
    entries: Vec<Entry>,
    config: SshConfig,
}

#[derive(Debug)]
struct Entry {
    marker: Marker,
    /// A list of patterns, or one hashed name.
    hosts: String,
    algorithm: String,
    /// Left in base64: a file may have thousands, and few are looked at.
    key: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Marker {
    None,
    Authority,
    Revoked,
}

impl KnownHosts {
    /// Reads the user's and the system's files. As in ssh, a file or a line that is unreadable is passed over.
    /// So is a file that is reached through `project`, where a box could give its own key any name.
    pub fn load(home: &Path, project: Option<&Path>) -> Self {
        let config = SshConfig::load(home, project);
        let standard =
            USER_FILES.map(|name| home.join(name)).into_iter().chain(SYSTEM_FILES.map(PathBuf::from));
        let mut entries = Vec::new();
        let all = standard.chain(config.known_hosts_files.iter().cloned());
        for path in distinct(all.filter(|path| is_beyond(project, path))) {
            entries.extend(read_text(&path).unwrap_or_default().split(['\n', '\r']).filter_map(Entry::parse));
        }
        Self { entries, config }
    }

    /// The names, as `host` or `[host]:port`, that the files give a host key or a host certificate.
    ///
    /// Hints may come from a box. One counts only if an entry confirms it for this key, and then it comes
    /// first. A revoked key has no name.
    pub fn names_of(&self, host_key_blob: &[u8], hints: &[(String, u16)]) -> Vec<String> {
        if self.is_revoked(host_key_blob) {
            return Vec::new();
        }
        let hinted: Vec<_> = hints.iter().flat_map(|(host, port)| spellings(host, *port)).collect();
        let mut names = Vec::new();
        for entry in self.entries_with(Marker::None, &without_certificate(host_key_blob)) {
            names.extend(self.names_in(entry, &hinted));
        }
        if let Some(certificate) = Certificate::from_bytes(host_key_blob).ok().filter(is_valid_for_hosts) {
            names.extend(self.certified_names(&certificate, &hinted));
        }
        names.sort_by_key(|name| hinted.iter().position(|hint| hint == name).unwrap_or(usize::MAX));
        distinct(names)
    }

    /// Whether an `@revoked` line has this key, this certificate or its authority, for whichever host.
    pub fn is_revoked(&self, host_key_blob: &[u8]) -> bool {
        let authority =
            Certificate::from_bytes(host_key_blob).ok().map(|certificate| authority_of(&certificate));
        let mut blobs =
            [host_key_blob.to_owned(), without_certificate(host_key_blob)].into_iter().chain(authority);
        blobs.any(|blob| self.entries_with(Marker::Revoked, &blob).next().is_some())
    }

    /// All entries as one known_hosts file, without comments. Hashed names stay hashed.
    pub fn text_for_box(&self) -> String {
        distinct(self.entries.iter().map(Entry::to_line)).concat()
    }

    fn entries_with(&self, marker: Marker, blob: &[u8]) -> impl Iterator<Item = &Entry> + use<'_> {
        let key = Base64::encode_string(blob);
        self.entries.iter().filter(move |entry| entry.marker == marker && entry.key == key)
    }

    /// The entry's own names and the candidates that it covers. Guesses are for hashed entries alone:
    /// a wildcard would confirm them all.
    fn names_in(&self, entry: &Entry, candidates: &[String]) -> Vec<String> {
        let own = if entry.hosts.starts_with('|') {
            self.guesses()
        } else {
            entry
                .hosts
                .split(',')
                .filter(|name| pattern::is_literal(name))
                .map(str::to_ascii_lowercase)
                .collect()
        };
        candidates.iter().cloned().chain(own).filter(|name| entry.covers(name)).collect()
    }

    fn guesses(&self) -> Vec<String> {
        let ports = distinct(self.config.ports.iter().copied().chain([DEFAULT_PORT]));
        let configured =
            self.config.hosts.iter().flat_map(|host| ports.iter().flat_map(|port| spellings(host, *port)));
        distinct(configured.chain(FORGES.map(str::to_owned)))
    }

    /// The names that the certificate claims and that its authority is trusted for.
    fn certified_names(&self, certificate: &Certificate, hinted: &[String]) -> Vec<String> {
        let principals = certificate.valid_principals();
        let claimed = principals.iter().flat_map(|principal| spellings(principal, DEFAULT_PORT));
        let candidates: Vec<_> = hinted.iter().cloned().chain(claimed).collect();
        self.entries_with(Marker::Authority, &authority_of(certificate))
            .flat_map(|entry| self.names_in(entry, &candidates))
            .filter(|name| principals.iter().any(|principal| pattern::matches(principal, host_of(name))))
            .collect()
    }
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace();
        let (marker, hosts) = match fields.next()? {
            "@cert-authority" => (Marker::Authority, fields.next()?),
            "@revoked" => (Marker::Revoked, fields.next()?),
            other if other.starts_with(['#', '@']) => return None,
            hosts => (Marker::None, hosts),
        };
        let (algorithm, key) = (fields.next()?, fields.next()?);
        // Every blob starts with the zeros of a short length.
        let is_sound =
            key.starts_with("AAAA") && [hosts, algorithm, key].iter().all(|field| is_printable(field));
        is_sound.then(|| Self { marker, hosts: hosts.into(), algorithm: algorithm.into(), key: key.into() })
    }

    fn to_line(&self) -> String {
        let marker = match self.marker {
            Marker::None => "",
            Marker::Authority => "@cert-authority ",
            Marker::Revoked => "@revoked ",
        };
        format!("{marker}{} {} {}\n", self.hosts, self.algorithm, self.key)
    }

    fn covers(&self, name: &str) -> bool {
        let Some((salt, hash)) = self.hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) else {
            return pattern::list_matches(&self.hosts.to_ascii_lowercase(), name);
        };
        let (Ok(salt), Ok(hash)) = (Base64::decode_vec(salt), Base64::decode_vec(hash)) else { return false };
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt), name.as_bytes(), &hash)
            .is_ok()
    }
}

/// The names that ssh looks a destination up by, in its order. Text that is no host name has none, since
/// a wildcard would otherwise let a box write in the prompt.
fn spellings(host: &str, port: u16) -> Vec<String> {
    let is_host = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:%".contains(c));
    let host = host.to_ascii_lowercase();
    match port {
        _ if !is_host || host.is_empty() || host.len() > MAX_HOST => Vec::new(),
        DEFAULT_PORT => vec![host],
        _ => vec![format!("[{host}]:{port}"), host],
    }
}

fn host_of(name: &str) -> &str {
    name.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(name, |(host, _)| host)
}

/// Checks the signature and the dates, but not who signed. No critical option is defined for hosts.
fn is_valid_for_hosts(certificate: &Certificate) -> bool {
    certificate.cert_type().is_host()
        && certificate.critical_options().is_empty()
        && certificate.validate([&certificate.signature_key().fingerprint(HashAlg::Sha256)]).is_ok()
}

fn authority_of(certificate: &Certificate) -> Vec<u8> {
    PublicKey::from(certificate.signature_key().clone()).to_bytes().unwrap_or_default()
}

fn is_printable(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Drops repeats and keeps the order.
fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}
