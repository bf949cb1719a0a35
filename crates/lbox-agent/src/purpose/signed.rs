//! The two kinds of data that SSH keys sign.

use sha2::{Digest, Sha256, Sha512};

use crate::wire::{Malformed, Reader};

const SSHSIG_MAGIC: &[u8] = b"SSHSIG";
const USERAUTH_REQUEST: u8 = 50;

/// What `ssh-keygen -Y sign` has signed (OpenSSH's `PROTOCOL.sshsig`).
#[derive(Debug)]
pub struct Signature<'a> {
    pub namespace: &'a str,
    hash: &'a str,
    digest: &'a [u8],
}

impl<'a> Signature<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Reader::new(data.strip_prefix(SSHSIG_MAGIC).ok_or(Malformed)?);
        let (namespace, reserved) = (fields.text()?, fields.bytes()?);
        let (hash, digest) = (fields.text()?, fields.bytes()?);
        fields.end()?;
        let is_digest = matches!((hash, digest.len()), ("sha256", 32) | ("sha512", 64));
        let is_usual = is_digest && reserved.is_empty() && !namespace.is_empty();
        is_usual.then_some(Self { namespace, hash, digest }).ok_or(Malformed)
    }

    pub fn is_of(&self, content: &[u8]) -> bool {
        match self.hash {
            "sha256" => Sha256::digest(content)[..] == *self.digest,
            _ => Sha512::digest(content)[..] == *self.digest,
        }
    }
}

/// A request to log in (RFC 4252, section 7).
#[derive(Debug)]
pub struct Login<'a> {
    pub session: &'a [u8],
    pub user: &'a str,
    /// Only in OpenSSH's host-bound method.
    pub host_key: Option<&'a [u8]>,
}

impl<'a> Login<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Reader::new(data);
        let (session, kind, user) = (fields.bytes()?, fields.byte()?, fields.text()?);
        let (service, method, has_signature) = (fields.text()?, fields.text()?, fields.byte()?);
        let (_algorithm, _key) = (fields.bytes()?, fields.bytes()?);
        let host_key = match method {
            "publickey" => None,
            "publickey-hostbound-v00@openssh.com" => Some(fields.bytes()?),
            _ => return Err(Malformed),
        };
        fields.end()?;
        let is_login = (kind, service, has_signature) == (USERAUTH_REQUEST, "ssh-connection", 1);
        (is_login && !session.is_empty()).then_some(Self { session, user, host_key }).ok_or(Malformed)
    }
}
