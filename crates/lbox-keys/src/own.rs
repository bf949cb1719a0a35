//! lbox's own keys. None is ever written or exported unencrypted.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use lbox_base::{Context, Dirs, Result, stored};
use ssh_key::getrandom::SysRng;
use ssh_key::private::{EcdsaKeypair, Ed25519Keypair, KeypairData, RsaKeypair};
use ssh_key::rand_core::UnwrapErr;
use ssh_key::{EcdsaCurve, LineEnding, PrivateKey};
use zeroize::Zeroizing;

use crate::key_file::{self, KeyFile};
use crate::{Error, Key, Keyring, Source, files, signer};

const MAX_NAME: usize = 64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum KeyType {
    #[default]
    Ed25519,
    Ecdsa256,
    Ecdsa384,
    Ecdsa521,
    Rsa3072,
    Rsa4096,
}

impl FromStr for KeyType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.to_ascii_lowercase().as_str() {
            "ed25519" => Ok(Self::Ed25519),
            "ecdsa" | "ecdsa-256" => Ok(Self::Ecdsa256),
            "ecdsa-384" => Ok(Self::Ecdsa384),
            "ecdsa-521" => Ok(Self::Ecdsa521),
            "rsa" | "rsa-3072" => Ok(Self::Rsa3072),
            "rsa-4096" => Ok(Self::Rsa4096),
            _ => Err(Error::BadType(text.to_owned())),
        }
    }
}

impl KeyType {
    fn generate(self) -> ssh_key::Result<KeypairData> {
        let rng = &mut UnwrapErr(SysRng);
        Ok(match self {
            Self::Ed25519 => Ed25519Keypair::random(rng).into(),
            Self::Ecdsa256 => EcdsaKeypair::random(rng, EcdsaCurve::NistP256)?.into(),
            Self::Ecdsa384 => EcdsaKeypair::random(rng, EcdsaCurve::NistP384)?.into(),
            Self::Ecdsa521 => EcdsaKeypair::random(rng, EcdsaCurve::NistP521)?.into(),
            Self::Rsa3072 => RsaKeypair::random(rng, 3072)?.into(),
            Self::Rsa4096 => RsaKeypair::random(rng, 4096)?.into(),
        })
    }
}

impl Keyring {
    /// Fails unless a new key could have this name. Call it before asking for a passphrase.
    pub fn check_new_name(&self, name: &str) -> Result<()> {
        stored::refuse_newer_beside(&self.own_folder())?;
        if self.own_path(name)?.symlink_metadata().is_ok() {
            return Err(Error::NameTaken(name.to_owned()).into());
        }
        Ok(())
    }

    pub fn generate(&self, name: &str, key_type: KeyType, passphrase: &str) -> Result<Key> {
        self.check_new_name(name)?;
        let private = key_type.generate().and_then(|pair| PrivateKey::new(pair, name));
        self.store(name, &encrypt(&private.context("cannot generate a key")?, passphrase)?)
    }

    /// Copies a key file. An encrypted one keeps its passphrase; for any other, `new_passphrase` is asked.
    pub fn import(
        &self,
        name: &str,
        file: &Path,
        new_passphrase: impl FnOnce() -> Result<Zeroizing<String>>,
    ) -> Result<Key> {
        self.check_new_name(name)?;
        let beside = Some(key_file::private_path(file)).filter(|private| private.exists());
        let file = KeyFile::read(beside.as_deref().unwrap_or(file))?;
        let private = file.private()?;
        signer::check_supported(&private)?;
        if let Some(same) = self.own_keys().into_iter().flatten().find(|key| key.blob == file.blob) {
            return Err(Error::AlreadyImported(same.label().to_owned()).into());
        }
        self.store(
            name,
            &if private.is_encrypted() { private } else { encrypt(&private, &new_passphrase()?)? },
        )
    }

    /// The public line of any key, by name, fingerprint or comment.
    pub fn export_public(&self, selector: &str, upstream: Option<&Path>) -> Result<String> {
        Ok(self.find(selector, upstream)?.public_line())
    }

    /// One of lbox's own keys as an OpenSSH key file, still encrypted.
    pub fn export_private(&self, name: &str) -> Result<String> {
        let file = KeyFile::read(&self.existing_path(name)?)?;
        Ok(file.private()?.to_openssh(LineEnding::LF).context("cannot encode the key")?.to_string())
    }

    /// Deletes one of lbox's own keys. Its attachments stay, so no project comes to see more.
    pub fn delete(&self, name: &str) -> Result<()> {
        let path = self.existing_path(name)?;
        fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))
    }

    pub(crate) fn own_keys(&self) -> Vec<Result<Key, Error>> {
        let read = |path: &PathBuf| {
            let name = path.file_name()?.to_str()?.strip_suffix(".key").filter(|name| is_valid(name))?;
            Some(KeyFile::read(path).map(|file| own_key(name, file.blob)))
        };
        match files::children(&self.own_folder()) {
            Ok(paths) => paths.iter().filter_map(read).collect(),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(cause) => vec![Err(Error::Unreadable { path: self.own_folder(), cause })],
        }
    }

    pub(crate) fn existing_path(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.own_path(name).ok().filter(|path| path.symlink_metadata().is_ok());
        path.ok_or_else(|| Error::NotOwn(name.to_owned()))
    }

    pub(crate) fn own_folder(&self) -> PathBuf {
        self.folder.join("v1")
    }

    fn own_path(&self, name: &str) -> Result<PathBuf, Error> {
        if !is_valid(name) {
            return Err(Error::BadName(name.to_owned()));
        }
        Ok(self.own_folder().join(format!("{name}.key")))
    }

    fn store(&self, name: &str, encrypted: &PrivateKey) -> Result<Key> {
        let text = encrypted.to_openssh(LineEnding::LF).context("cannot encode the key")?;
        let blob = encrypted.public_key().to_bytes().context("cannot encode the key")?;
        let _lock = self.lock()?;
        self.check_new_name(name)?;
        Dirs::create_private(&self.own_folder())?;
        stored::replace(&self.own_path(name)?, text.as_bytes())?;
        Ok(own_key(name, blob))
    }
}

fn own_key(name: &str, blob: Vec<u8>) -> Key {
    Key { name: Some(name.to_owned()), ..Key::new(blob, name.to_owned(), Source::Own) }
}

fn is_valid(name: &str) -> bool {
    name.len() <= MAX_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c))
}

fn encrypt(private: &PrivateKey, passphrase: &str) -> Result<PrivateKey> {
    if passphrase.is_empty() {
        return Err(Error::EmptyPassphrase.into());
    }
    private.encrypt(&mut SysRng, passphrase).context("cannot encrypt the key")
}
