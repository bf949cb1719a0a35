//! Signing with a listed key, and remembering the keys that the user has unlocked.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, SystemTime};

use lbox_base::{Context, Result};
use ssh_key::PrivateKey;
use zeroize::Zeroizing;

use crate::key::without_certificate;
use crate::key_file::KeyFile;
use crate::signer::{self, Signer};
use crate::{Error, Key, Keyring, Source, upstream};

/// How long a key stays in memory after its passphrase is given. Use does not extend it.
pub const UNLOCKED_FOR: Duration = Duration::from_secs(15 * 60);
const ATTEMPTS: u32 = 3;

#[derive(Debug, Clone, Copy)]
pub struct SignRequest<'a> {
    pub data: &'a [u8],
    pub flags: u32,
    /// The client's verified session-bind messages, each from its type byte on, without the length.
    pub binds: &'a [Vec<u8>],
    pub upstream: Option<&'a Path>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PassphraseRequest {
    /// The key's label and fingerprint, safe to print.
    pub key: String,
    /// From 1. A later one follows a wrong passphrase.
    pub attempt: u32,
}

/// Gives `None` if the user declines or cannot be asked.
pub type AskPassphrase<'a> = dyn Fn(&PassphraseRequest) -> Option<Zeroizing<String>> + 'a;

impl Keyring {
    /// The signature blob. Getting the user's approval is the caller's job.
    pub fn sign(
        &self,
        key: &Key,
        request: SignRequest<'_>,
        ask_passphrase: &AskPassphrase<'_>,
    ) -> Result<Vec<u8>> {
        let path = match &key.source {
            Source::Agent => return Ok(sign_by_agent(key, &request)?),
            Source::File(path) => path.clone(),
            Source::Own => self.existing_path(key.label())?,
        };
        // Read even if the key is unlocked, so that deleting the file ends its use.
        let file = KeyFile::read(&path)?;
        if file.blob != without_certificate(&key.blob) {
            return Err(Error::Replaced(path).into());
        }
        let signer = match self.unlocked.get(&file.blob) {
            Some(signer) => signer,
            None => self.unlock(key, &file, request.flags, ask_passphrase)?,
        };
        signer.sign(request.data, request.flags)
    }

    fn unlock(&self, key: &Key, file: &KeyFile, flags: u32, ask: &AskPassphrase<'_>) -> Result<Arc<Signer>> {
        let private = file.private()?;
        // Nobody should type a passphrase for a signature that cannot be made.
        signer::check_supported(&private)?;
        if private.algorithm().is_rsa() {
            signer::rsa_scheme(flags)?;
        }
        if !private.is_encrypted() {
            return self.unlocked.keep(file.blob.clone(), private);
        }
        // No lock is held while asking: `ask` may wait for a turn that another signing request holds.
        // That request may unlock the key meanwhile, and then this answer does not matter.
        let decrypted = decrypt(&private, key, &|request| match self.unlocked.get(&file.blob) {
            Some(_) => None,
            None => ask(request),
        });
        match self.unlocked.get(&file.blob) {
            Some(signer) => Ok(signer),
            None => self.unlocked.keep(file.blob.clone(), decrypted?),
        }
    }

    /// Drops every unlocked key now.
    pub fn forget_unlocked(&self) {
        lock(&self.unlocked.keys).clear();
    }
}

fn sign_by_agent(key: &Key, request: &SignRequest<'_>) -> Result<Vec<u8>, Error> {
    let socket = request.upstream.ok_or(Error::NoAgent)?;
    // A certificate may come from a file while the agent holds just its key.
    if key.is_certificate() && !upstream::list(socket)?.iter().any(|held| held.blob == key.blob) {
        return upstream::sign(socket, &without_certificate(&key.blob), request);
    }
    upstream::sign(socket, &key.blob, request)
}

fn decrypt(private: &PrivateKey, key: &Key, ask: &AskPassphrase<'_>) -> Result<PrivateKey, Error> {
    let key = lbox_base::text::one_line(&format!("{} ({})", key.label(), key.fingerprint));
    for attempt in 1..=ATTEMPTS {
        let Some(passphrase) = ask(&PassphraseRequest { key: key.clone(), attempt }) else {
            return Err(Error::NoPassphrase(key));
        };
        if let Ok(decrypted) = private.decrypt(passphrase.as_bytes()) {
            return Ok(decrypted);
        }
    }
    Err(Error::WrongPassphrase(key))
}

/// By public key, with the time of unlocking.
type Signers = HashMap<Vec<u8>, (SystemTime, Arc<Signer>)>;

#[derive(Debug, Default)]
pub(crate) struct Unlocked {
    keys: Arc<Mutex<Signers>>,
}

impl Unlocked {
    fn get(&self, blob: &[u8]) -> Option<Arc<Signer>> {
        let mut keys = lock(&self.keys);
        // The wall clock, unlike a sleeping thread, counts the time that a laptop is suspended.
        keys.retain(|_, (since, _)| since.elapsed().is_ok_and(|age| age < UNLOCKED_FOR));
        keys.get(blob).map(|(_, signer)| signer.clone())
    }

    fn keep(&self, blob: Vec<u8>, private: PrivateKey) -> Result<Arc<Signer>> {
        let signer = Arc::new(Signer::new(private)?);
        let (keys, expiring) = (Arc::downgrade(&self.keys), Arc::downgrade(&signer));
        let timer = thread::Builder::new().spawn(move || {
            thread::sleep(UNLOCKED_FOR);
            expire(&keys, &expiring);
        });
        timer.context("cannot start a thread")?;
        lock(&self.keys).insert(blob, (SystemTime::now(), signer.clone()));
        Ok(signer)
    }
}

fn expire(keys: &Weak<Mutex<Signers>>, expiring: &Weak<Signer>) {
    if let Some(keys) = keys.upgrade() {
        lock(&keys).retain(|_, (_, signer)| Arc::as_ptr(signer) != expiring.as_ptr());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use ssh_key::private::Ed25519Keypair;

    use super::*;

    #[test]
    fn a_key_is_dropped_by_its_timer_or_by_the_clock() {
        let unlocked = Unlocked::default();
        let keep =
            |blob: u8| unlocked.keep(vec![blob], Ed25519Keypair::from_seed(&[blob; 32]).into()).unwrap();
        let [timed, aged, _] = [1, 2, 3].map(|blob| Arc::downgrade(&keep(blob)));
        expire(&Arc::downgrade(&unlocked.keys), &timed);
        lock(&unlocked.keys).get_mut(&vec![2]).unwrap().0 -= UNLOCKED_FOR;
        assert_eq!([1, 2, 3].map(|blob| unlocked.get(&[blob]).is_some()), [false, false, true]);
        assert_eq!(timed.strong_count() + aged.strong_count(), 0);
    }
}
