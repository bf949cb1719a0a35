//! A quick look for files that are likely to hold secrets, by name alone.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use lbox_plan::{Mask, Patterns};

/// Folders near the top come first, so this is where a large project's look ends.
const MAX_ENTRIES: usize = 2000;
const NAMES: &str = ".env .netrc .pgpass .pypirc .git-credentials .vault-token credentials.json master.key \
    id_rsa id_ecdsa id_ed25519 secrets.json secrets.yaml secrets.yml terraform.tfvars kubeconfig";
const ENDINGS: &str = ".pem .key .p12 .pfx .jks .keystore .kdbx .tfstate .env";
const HARMLESS_WORDS: &str = "example sample template dist defaults public cert";
const SKIPPED_FOLDERS: &str = ".git .venv venv node_modules target vendor testdata fixtures";

/// Relative to `project`.
pub fn visible_secrets(project: &Path, patterns: &Patterns) -> Vec<PathBuf> {
    let (mut found, mut folders, mut left) = (Vec::new(), VecDeque::from([PathBuf::new()]), MAX_ENTRIES);
    while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
        for entry in fs::read_dir(project.join(&folder)).into_iter().flatten().flatten().take(left) {
            left -= 1;
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            let (path, name) = (folder.join(&name), name.to_string_lossy());
            let is_visible = || patterns.at(&path, kind.is_dir()) != Some(Mask::Hidden);
            if kind.is_dir() && !is_among(&name, SKIPPED_FOLDERS) && is_visible() {
                // Opening a folder costs as much as many entries.
                left = left.saturating_sub(10);
                folders.push_back(path);
            } else if kind.is_file() && looks_secret(&name) && is_visible() {
                found.push(path);
            }
            if left == 0 {
                break;
            }
        }
    }
    found.sort();
    found
}

fn looks_secret(name: &str) -> bool {
    let is_suspect = is_among(name, NAMES)
        || name.starts_with(".env.")
        || ENDINGS.split(' ').any(|end| name.ends_with(end));
    is_suspect && !name.split(['.', '-', '_']).any(|word| is_among(word, HARMLESS_WORDS))
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|each| each == word)
}

#[cfg(test)]
mod tests {
    #[test]
    fn examples_and_public_halves_are_no_secrets() {
        let secret = [".env", ".env.local", "tls.key", "id_rsa"];
        let harmless = [".env.example", "id_rsa.pub", "ca-cert.pem", "key.rs"];
        assert_eq!(secret.map(super::looks_secret), [true; 4]);
        assert_eq!(harmless.map(super::looks_secret), [false; 4]);
    }
}
