//! Public keys as opaque blobs, so that every type an agent holds can sign.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use lbox_keys::fields::Reader;
use sha2::{Digest, Sha256};

/// A public key or a certificate. It is displayed as `TYPE BASE64`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublicKey {
    pub algorithm: String,
    pub blob: Vec<u8>,
}

impl PublicKey {
    pub fn from_blob(blob: Vec<u8>) -> Option<Self> {
        let algorithm = Reader::new(&blob).text().ok()?.to_owned();
        algorithm.bytes().all(|byte| byte.is_ascii_graphic()).then_some(Self { algorithm, blob })
    }

    /// Reads `TYPE BASE64 [COMMENT]`, with or without git's `key::` in front.
    pub fn from_line(line: &str) -> Option<Self> {
        let mut words = line.strip_prefix("key::").unwrap_or(line).split_whitespace();
        let algorithm = words.next()?;
        Self::from_blob(BASE64_STANDARD.decode(words.next()?).ok()?).filter(|key| key.algorithm == algorithm)
    }

    /// Reads a public key file, or the public half that an OpenSSH private key holds in the clear.
    pub fn from_file(content: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(content);
        if !is_private(content) {
            return text.lines().find_map(Self::from_line);
        }
        let body: String = text.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
        let body = BASE64_STANDARD.decode(body).ok()?;
        let mut fields = Reader::new(body.strip_prefix(b"openssh-key-v1\0")?);
        for _cipher_kdf_and_its_options in 0..3 {
            fields.bytes().ok()?;
        }
        let _key_count = fields.u32().ok()?;
        Self::from_blob(fields.bytes().ok()?.to_vec())
    }

    pub fn fingerprint(&self) -> String {
        format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(&self.blob)))
    }
}

impl Display for PublicKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.algorithm, BASE64_STANDARD.encode(&self.blob))
    }
}

pub fn is_private(content: &[u8]) -> bool {
    String::from_utf8_lossy(content).contains("PRIVATE KEY-----")
}

/// Where OpenSSH looks for the public half of the key in `file`.
pub fn public_half(file: &Path) -> PathBuf {
    if file.extension().is_some_and(|end| end == "pub") {
        file.into()
    } else {
        file.with_added_extension("pub")
    }
}
