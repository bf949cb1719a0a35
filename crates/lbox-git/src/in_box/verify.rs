//! The checking modes of `ssh-keygen -Y`, for an image without it. Git parses what they print.

use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::process::ExitCode;

use lbox_base::{Context, Result};
use ssh_key::SshSig;

use super::allowed_signers::{AllowedSigner, parse_time};
use super::arguments::Arguments;
use super::error::Error;
use super::print;
use crate::key::PublicKey;

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let output = match arguments.text("-Y")? {
        "verify" => verify(arguments)?,
        "check-novalidate" => check(arguments)?,
        "find-principals" => find_principals(arguments)?,
        "match-principals" => match_principals(arguments)?,
        _ => return Err(Error::needs_keygen("this mode").into()),
    };
    print(if arguments.has('q') && output.starts_with("Good ") { "" } else { &output })
}

fn verify(arguments: &Arguments) -> Result<String> {
    let (namespace, principal, time) = (arguments.text("-n")?, arguments.text("-I")?, time(arguments)?);
    let signature = Signature::read(arguments)?;
    signature.check(namespace)?;
    if arguments.has('r') {
        refuse_revoked(&signature.key, &read(arguments.path("-r")?)?)?;
    }
    let signers = read(arguments.path("-f")?)?;
    parse(&signers)
        .find(|signer| {
            signer.allows(&signature.key, time) && signer.is_for(principal) && signer.covers(namespace)
        })
        .ok_or(Error::NoSigner)?;
    Ok(format!("Good \"{namespace}\" signature for {principal} with {}\n", signature.describe_key()))
}

fn check(arguments: &Arguments) -> Result<String> {
    let (namespace, signature) = (arguments.text("-n")?, Signature::read(arguments)?);
    signature.check(namespace)?;
    Ok(format!("Good \"{namespace}\" signature with {}\n", signature.describe_key()))
}

fn find_principals(arguments: &Arguments) -> Result<String> {
    let (signature, time) = (Signature::read(arguments)?, time(arguments)?);
    let signers = read(arguments.path("-f")?)?;
    let signer = parse(&signers).find(|signer| signer.allows(&signature.key, time)).ok_or(Error::NoSigner)?;
    Ok(signer.principals.replace(',', "\n") + "\n")
}

fn match_principals(arguments: &Arguments) -> Result<String> {
    let (principal, signers) = (arguments.text("-I")?, read(arguments.path("-f")?)?);
    let matching = parse(&signers).filter(|signer| signer.is_for(principal));
    let lines: String = matching.flat_map(|signer| [signer.principals, "\n"]).collect();
    if lines.is_empty() { Err(Error::NoSigner.into()) } else { Ok(lines) }
}

struct Signature {
    parsed: SshSig,
    key: PublicKey,
}

impl Signature {
    fn read(arguments: &Arguments) -> Result<Self> {
        let parsed = SshSig::from_pem(read(arguments.path("-s")?)?.trim()).map_err(bad_signature)?;
        if parsed.public_key().is_certificate() {
            return Err(Error::needs_keygen("checking a certificate's signature").into());
        }
        let blob = ssh_key::PublicKey::from(parsed.public_key().clone()).to_bytes().map_err(bad_signature)?;
        let key = PublicKey::from_blob(blob).ok_or_else(|| bad_signature("its key has no type"))?;
        Ok(Self { parsed, key })
    }

    /// Checks it against standard input.
    fn check(&self, namespace: &str) -> Result<()> {
        let mut data = Vec::new();
        io::stdin().read_to_end(&mut data).context("cannot read the signed data")?;
        let key = ssh_key::PublicKey::from(self.parsed.public_key().clone());
        Ok(key.verify(namespace, &data, &self.parsed).map_err(bad_signature)?)
    }

    fn describe_key(&self) -> String {
        let algorithm = &self.key.algorithm;
        let family = ["ed25519", "ecdsa", "rsa"].into_iter().find(|family| algorithm.contains(family));
        let token = if algorithm.starts_with("sk-") { "-SK" } else { "" };
        format!("{}{token} key {}", family.unwrap_or(algorithm).to_ascii_uppercase(), self.key.fingerprint())
    }
}

fn refuse_revoked(key: &PublicKey, revoked: &str) -> Result<(), Error> {
    for line in revoked.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let listed = PublicKey::from_line(line).filter(|listed| !listed.algorithm.contains("-cert-"));
        if listed.ok_or(Error::needs_keygen("a revocation file that is not a list of plain keys"))? == *key {
            return Err(Error::Revoked(key.fingerprint()));
        }
    }
    Ok(())
}

fn time(arguments: &Arguments) -> Result<i64, Error> {
    match arguments.only_setting("verify-time")? {
        Some(time) => parse_time(time).ok_or(Error::BadOption("-O verify-time")),
        None => Ok(chrono::Utc::now().timestamp()),
    }
}

fn parse(signers: &str) -> impl Iterator<Item = AllowedSigner<'_>> {
    signers.lines().filter_map(AllowedSigner::parse)
}

fn read(file: &Path) -> Result<String> {
    let content = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(String::from_utf8_lossy(&content).into())
}

fn bad_signature(why: impl ToString) -> Error {
    Error::BadSignature(why.to_string())
}
