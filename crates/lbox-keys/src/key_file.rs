//! Private key files, and the `.pub` and `-cert.pub` files beside them.

use std::io;
use std::path::{Path, PathBuf};

use base64ct::{Base64, Encoding};
use ssh_key::PrivateKey;
use zeroize::Zeroizing;

use crate::fields::Reader;
use crate::files::{read_text, with_suffix};
use crate::key::parse_public;
use crate::{Error, Key, Source};

/// What ssh tries when its configuration names no key.
pub(crate) const DEFAULT_NAMES: [&str; 5] =
    ["id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"];

/// A key file with only its public half parsed, which is quick and is never encrypted.
pub(crate) struct KeyFile {
    pub blob: Vec<u8>,
    bytes: Zeroizing<Vec<u8>>,
    path: PathBuf,
}

impl KeyFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
        Self::parse(&text, path)
    }

    /// The whole key, still encrypted if the file is.
    pub fn private(&self) -> Result<PrivateKey, Error> {
        PrivateKey::from_bytes(&self.bytes).map_err(|cause| damaged(&self.path, cause))
    }

    /// Takes any line ending, line length and indentation, since keys get pasted.
    fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        let Some((_, rest)) = text.split_once("-----BEGIN OPENSSH PRIVATE KEY-----") else {
            return Err(other_format(text, path.to_owned()));
        };
        let (body, _) = rest.split_once("-----END").ok_or_else(|| damaged(path, "its end is missing"))?;
        let mut encoded = Zeroizing::new(String::with_capacity(body.len()));
        encoded.extend(body.split_whitespace());
        let bytes = Zeroizing::new(Base64::decode_vec(&encoded).map_err(|cause| damaged(path, cause))?);
        let blob = public_half(&bytes).ok_or_else(|| damaged(path, "it has no public key"))?.to_owned();
        Ok(Self { blob, bytes, path: path.to_owned() })
    }

    fn comment(&self) -> String {
        self.private().map(|private| private.comment().as_str_lossy().to_owned()).unwrap_or_default()
    }
}

fn public_half(bytes: &[u8]) -> Option<&[u8]> {
    let mut fields = Reader::new(bytes.strip_prefix(b"openssh-key-v1\0")?);
    for _field in ["cipher", "key derivation", "its options"] {
        fields.bytes().ok()?;
    }
    fields.u32().ok().filter(|key_count| *key_count == 1)?;
    fields.bytes().ok()
}

fn damaged(path: &Path, cause: impl ToString) -> Error {
    Error::Damaged { path: path.to_owned(), cause: cause.to_string() }
}

fn other_format(text: &str, path: PathBuf) -> Error {
    if text.contains(" PRIVATE KEY-----") {
        Error::LegacyPem(path)
    } else if text.starts_with("PuTTY-User-Key-File") {
        Error::Putty(path)
    } else {
        Error::NotPrivateKey(path)
    }
}

/// ssh and git accept the name of a public key or a certificate in place of the private key's.
pub fn private_path(path: &Path) -> PathBuf {
    let stem = path.to_str().and_then(|path| path.strip_suffix("-cert.pub").or(path.strip_suffix(".pub")));
    stem.map_or(path, Path::new).to_owned()
}

/// Whether the file holds a private key, in whichever format.
pub(crate) fn is_private(path: &Path) -> bool {
    !matches!(KeyFile::read(path), Err(Error::Unreadable { .. } | Error::NotPrivateKey(_)))
}

/// The key at `path` and its certificate, and what is wrong with the file. A missing file is no fault.
pub(crate) fn find(path: &Path) -> (Vec<Key>, Option<Error>) {
    let beside = |suffix| parse_public(&read_text(&with_suffix(path, suffix)).ok()?);
    let (public, problem) = match KeyFile::read(path) {
        Ok(file) => {
            let commented = beside(".pub").filter(|(blob, _)| *blob == file.blob);
            (commented.or_else(|| Some((file.blob.clone(), file.comment()))), None)
        }
        Err(Error::Unreadable { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => (None, None),
        // Still listed, so that whoever signs with it is told how to convert it.
        Err(error @ Error::LegacyPem(_)) => (beside(".pub"), Some(error)),
        // The public half of a key that only an agent holds.
        Err(Error::NotPrivateKey(_)) if beside("").is_some() => (None, None),
        Err(error) => (None, Some(error)),
    };
    let Some((blob, mut comment)) = public else { return (Vec::new(), problem) };
    if comment.is_empty() {
        comment = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    }
    let to_key = |blob| Key::new(blob, comment.clone(), Source::File(path.to_owned()));
    let key = to_key(blob);
    let certificate = beside("-cert.pub").map(|(blob, _)| to_key(blob));
    let certificate = certificate.filter(|certificate| certificate.fingerprint == key.fingerprint);
    ([key].into_iter().chain(certificate).collect(), problem)
}
