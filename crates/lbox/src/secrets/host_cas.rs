//! The certificate authorities that were added to the host, such as a company's.

use std::fs;
use std::path::{Path, PathBuf};

use lbox_plan::Host;
use lbox_supervisor::CA_STORES;

use crate::context::reach::Reach;

/// Where an administrator puts them on Debian or Alpine, Fedora, Arch and openSUSE.
const ANCHORS: [&str; 4] = [
    "/usr/local/share/ca-certificates",
    "/etc/pki/ca-trust/source/anchors",
    "/etc/ca-certificates/trust-source/anchors",
    "/etc/pki/trust/anchors",
];
/// Where a user names them.
const VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// As PEM; empty on most computers.
pub fn extra(host: &Host) -> String {
    let named = named(host).filter(|path| !Reach::of_boxes(&host.dirs).includes(path));
    read(ANCHORS.iter().flat_map(|folder| files_in(folder.as_ref())).chain(named))
}

/// Every authority that the host trusts.
pub fn all(host: &Host, reach: &Reach) -> String {
    let store = CA_STORES.into_iter().map(PathBuf::from).find(|store| store.is_file());
    let anchors = ANCHORS.iter().flat_map(|folder| files_in(folder.as_ref()));
    read(store.into_iter().chain(anchors).chain(named(host)).filter(|path| !reach.includes(path)))
}

fn named(host: &Host) -> impl Iterator<Item = PathBuf> {
    let paths = VARIABLES.iter().filter_map(|name| host.env.get(*name));
    paths.filter(|path| !CA_STORES.contains(&path.as_str())).map(PathBuf::from)
}

fn read(files: impl Iterator<Item = PathBuf>) -> String {
    let texts = files.filter(|file| file.is_file()).filter_map(|file| fs::read(file).ok());
    texts.map(|text| certificates(&String::from_utf8_lossy(&text))).collect()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => files.extend(files_in(&entry.path())),
            _ => files.push(entry.path()),
        }
    }
    // Debian and Alpine trust no other.
    files.retain(|file| !file.starts_with(ANCHORS[0]) || file.extension().is_some_and(|it| it == "crt"));
    files.sort();
    files
}

/// Leaves out all else, since such a file may hold a private key too.
fn certificates(text: &str) -> String {
    let is_base64 = |it: char| it.is_ascii_alphanumeric() || "+/=\r\n".contains(it);
    let bodies = text.split(BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0.trim()));
    bodies
        .filter(|body| body.chars().all(is_base64))
        .map(|body| format!("{BEGIN}\n{body}\n{END}\n"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_certificates_are_taken() {
        let key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n";
        let whole = format!("{BEGIN}\nAAAA\n{END}\n");
        assert_eq!(certificates(&format!("{key}{whole}{BEGIN}\n{key}{END}\n{BEGIN}\nCC")), whole);
    }
}
