//! `-Y sign` through the agent, in OpenSSH's SSHSIG format.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::ExitCode;

use base64::prelude::{BASE64_STANDARD, Engine};
use lbox_agent::in_box::Client;
use lbox_base::{Context, Report, Result};
use lbox_keys::fields::Writer;
use sha2::{Digest, Sha256, Sha512};
use ssh_key::Certificate;

use super::arguments::Arguments;
use super::error::Error;
use super::{agent, print, programs, signer, tell_user};
use crate::key::{self, PublicKey};

const MAGIC: &[u8] = b"SSHSIG";
const VERSION: u32 = 1;
const RSA_SHA2_512: u32 = 4;
/// No agent takes a longer message.
const MAX_ANNOUNCED: usize = 256 << 10;

pub fn main(dir: &Path, arguments: &Arguments) -> Result<ExitCode> {
    let named = arguments.path("-f")?;
    let has_private_half = !arguments.has('U')
        && fs::read(lbox_keys::private_path(named)).is_ok_and(|content| key::is_private(&content));
    let by_keygen = || signer::keygen(&arguments.to_vec(), "signing with a private key in the box");
    if has_private_half && programs::find("ssh-keygen").is_some() {
        return by_keygen();
    }
    let signer = match Signer::new(dir, arguments) {
        Err(_) if has_private_half => return by_keygen(),
        signer => signer?,
    };
    if arguments.files.is_empty() {
        return print(&signer.sign(io::stdin())?);
    }
    for file in &arguments.files {
        if file == "-" {
            print(&signer.sign(io::stdin())?)?;
        } else {
            signer.sign_file(Path::new(file))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

struct Signer<'a> {
    agent: Client,
    /// What the signature names.
    key: PublicKey,
    /// What the agent knows it as: for a certificate, that may be the plain key.
    held: PublicKey,
    namespace: &'a str,
    hash: &'a str,
}

impl<'a> Signer<'a> {
    fn new(dir: &Path, arguments: &'a Arguments) -> Result<Self> {
        let namespace = arguments.text("-n")?;
        let hash = arguments.only_setting("hashalg")?.unwrap_or("sha512");
        if !matches!(hash, "sha256" | "sha512") {
            return Err(Error::BadOption("-O hashalg").into());
        }
        let agent = agent::connect()?;
        let offered = agent::keys(&agent)?;
        let key = named_key(dir, arguments.path("-f")?, &offered)?;
        let held =
            [Some(key.clone()), certified_key(&key)].into_iter().flatten().find(|key| offered.contains(key));
        let held = held.ok_or_else(|| Error::NotOffered(key.fingerprint()))?;
        Ok(Self { agent, key, held, namespace, hash })
    }

    fn sign_file(&self, file: &Path) -> Result<()> {
        let output = file.with_added_extension("sig");
        if output.exists() {
            return Err(Error::SignatureExists(output).into());
        }
        let input = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
        fs::write(&output, self.sign(input)?).with_context(|| format!("cannot write {}", output.display()))
    }

    fn sign(&self, input: impl Read) -> Result<String> {
        let read = if self.hash == "sha256" { digest::<Sha256>(input) } else { digest::<Sha512>(input) };
        let (digest, object) = read.context("cannot read the data to sign")?;
        if let Some(object) = object {
            self.agent.announce_object(&object).map_err(Error::Agent)?;
        }
        let context = Writer::default().bytes(self.namespace).bytes("").bytes(self.hash).finish();
        let data = Writer::default().raw(MAGIC).raw(&context).bytes(digest).finish();
        let flags = if self.held.algorithm.starts_with("ssh-rsa") { RSA_SHA2_512 } else { 0 };
        let signature = self.agent.sign(&self.held.blob, &data, flags).map_err(Error::Agent)?;
        let signature = signature.ok_or_else(|| self.refusal())?;
        let header = Writer::default().raw(MAGIC).u32(VERSION).bytes(&self.key.blob);
        Ok(armor(&header.raw(&context).bytes(signature).finish()))
    }

    fn refusal(&self) -> Error {
        let reason = agent::last_refusal(&self.agent).map(|refusal| refusal.reason);
        Error::Refused(reason.unwrap_or_else(|| "the SSH agent refused, and gave no reason".into()))
    }
}

/// The key that `-f` means. A repository or dotfiles may name it by a path that only the host has.
fn named_key(dir: &Path, named: &Path, offered: &[PublicKey]) -> Result<PublicKey, Error> {
    // Git 2.34 takes a `key::` literal for the name of a file.
    if let Some(literal) = named.to_str().and_then(PublicKey::from_line) {
        return Ok(literal);
    }
    let public = key::public_half(named);
    let files = [Some(named.to_owned()), Some(public.clone()), signer::stand_in(dir, &public)];
    if let Some(key) = files.iter().flatten().find_map(|file| PublicKey::from_file(&fs::read(file).ok()?)) {
        return Ok(key);
    }
    match offered {
        _ if named.exists() => Err(Error::NotAKey(named.into())),
        // A bare word is more likely the id of a GPG key, for which no SSH key can stand.
        [only] if named.is_absolute() => {
            let (named, key) = (named.display(), only.fingerprint());
            tell_user(&Report::new(format!(
                "{named} is not in this box; asking for the agent's only key, {key}"
            )));
            Ok(only.clone())
        }
        _ => Err(Error::NoSuchKey(named.into())),
    }
}

fn certified_key(certificate: &PublicKey) -> Option<PublicKey> {
    let key = Certificate::from_bytes(&certificate.blob).ok()?.public_key().clone();
    PublicKey::from_blob(ssh_key::PublicKey::from(key).to_bytes().ok()?)
}

/// The digest of the input and, if it is short enough to announce, the input itself.
fn digest<D: Digest>(mut input: impl Read) -> io::Result<(Vec<u8>, Option<Vec<u8>>)> {
    let mut next_chunk = || {
        let mut chunk = Vec::new();
        input.by_ref().take(MAX_ANNOUNCED as u64).read_to_end(&mut chunk).map(|_| chunk)
    };
    let first = next_chunk()?;
    let mut hasher = D::new_with_prefix(&first);
    let mut length = first.len();
    while length == MAX_ANNOUNCED {
        let chunk = next_chunk()?;
        hasher.update(&chunk);
        length = chunk.len();
    }
    Ok((hasher.finalize().to_vec(), (first.len() < MAX_ANNOUNCED).then_some(first)))
}

fn armor(signature: &[u8]) -> String {
    let base64 = BASE64_STANDARD.encode(signature);
    let lines: Vec<_> = base64.as_bytes().chunks(70).map(String::from_utf8_lossy).collect();
    format!("-----BEGIN SSH SIGNATURE-----\n{}\n-----END SSH SIGNATURE-----\n", lines.join("\n"))
}
