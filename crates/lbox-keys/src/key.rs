//! Public keys, in the form that the agent protocol carries them.

use std::fmt::{self, Display};
use std::path::PathBuf;

use base64ct::{Base64, Base64Unpadded, Encoding};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use signature::Verifier;
use ssh_key::{Certificate, PublicKey, Signature};

use crate::fields::Reader;

/// A key or a certificate that can sign. Its text is as it was found: escape it to print it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub blob: Vec<u8>,
    pub comment: String,
    /// `SHA256:…`. A certificate has the fingerprint of its key, as in OpenSSH.
    pub fingerprint: String,
    /// Such as `ssh-ed25519`.
    pub algorithm: String,
    /// Set for lbox's own keys, even when the agent holds them too.
    pub name: Option<String>,
    pub source: Source,
}

/// Who signs with a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Agent,
    /// The path of the private key.
    File(PathBuf),
    Own,
}

impl Key {
    pub fn new(blob: Vec<u8>, comment: String, source: Source) -> Self {
        let algorithm = String::from_utf8_lossy(Reader::new(&blob).bytes().unwrap_or_default()).into_owned();
        Self { fingerprint: fingerprint(&blob), algorithm, blob, comment, name: None, source }
    }

    /// What to call the key: its name, else its comment, else its type.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(if self.comment.is_empty() { &self.algorithm } else { &self.comment })
    }

    pub fn is_certificate(&self) -> bool {
        self.algorithm.contains("-cert-")
    }

    /// The line for `authorized_keys` or a forge, safe to print.
    pub fn public_line(&self) -> String {
        let line = format!("{} {} {}", self.algorithm, Base64::encode_string(&self.blob), self.comment);
        lbox_base::text::one_line(line.trim_end())
    }
}

impl Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent => out.write_str("agent"),
            Self::File(path) => path.display().fmt(out),
            Self::Own => out.write_str("lbox"),
        }
    }
}

/// The fingerprint that `ssh-keygen -l` shows. Keys of unknown types have one too.
pub fn fingerprint(blob: &[u8]) -> String {
    format!("SHA256:{}", Base64Unpadded::encode_string(digest(&SHA256, &without_certificate(blob)).as_ref()))
}

/// Whether a key, or the key in a certificate, signed `data`. DSA and RSA with SHA-1 never count.
///
/// Whether a certificate is to be believed is a question for [`crate::KnownHosts`].
pub fn verify(public_key_blob: &[u8], data: &[u8], signature_blob: &[u8]) -> bool {
    match (PublicKey::from_bytes(&without_certificate(public_key_blob)), Signature::try_from(signature_blob))
    {
        (Ok(key), Ok(signature)) => key.key_data().verify(data, &signature).is_ok(),
        _ => false,
    }
}

/// The key inside a certificate; any other blob as it is.
pub(crate) fn without_certificate(blob: &[u8]) -> Vec<u8> {
    let inner = |certificate: Certificate| PublicKey::from(certificate.public_key().clone()).to_bytes();
    Certificate::from_bytes(blob).and_then(inner).unwrap_or_else(|_| blob.to_owned())
}

/// The blob and the comment in the text of a `.pub` file.
pub(crate) fn parse_public(text: &str) -> Option<(Vec<u8>, String)> {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))?;
    let rest = line.split_once([' ', '\t'])?.1.trim_start();
    let (encoded, comment) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
    Some((Base64::decode_vec(encoded).ok()?, comment.trim().to_owned()))
}
