//! A decrypted key, ready to sign.
//!
//! RSA signatures are made by ring. The `rsa` crate has a history of timing leaks (RUSTSEC-2023-0071),
//! so it never works on a private key together with data that a box chose.

use lbox_base::{Context, Result};
use ring::rsa::{KeyPair, KeyPairComponents, PublicKeyComponents};
use ring::signature::{RSA_PKCS1_SHA256, RSA_PKCS1_SHA512, RsaEncoding};
use rsa::traits::PrivateKeyParts;
use ssh_key::private::RsaKeypair;
use ssh_key::public::KeyData;
use ssh_key::{Cipher, PrivateKey};
use zeroize::Zeroizing;

use crate::Error;
use crate::fields::Writer;

const RSA_SHA2_256: u32 = 2;
const RSA_SHA2_512: u32 = 4;

#[derive(Debug)]
pub(crate) enum Signer {
    Curve(PrivateKey),
    Rsa(KeyPair),
}

impl Signer {
    pub fn new(private: PrivateKey) -> Result<Self, Error> {
        let Some(pair) = private.key_data().rsa() else { return Ok(Self::Curve(private)) };
        to_ring(pair).map(Self::Rsa).ok_or_else(|| Error::Unsupported("this unusual RSA key".to_owned()))
    }

    /// The signature blob.
    pub fn sign(&self, data: &[u8], flags: u32) -> Result<Vec<u8>> {
        match self {
            Self::Curve(private) => {
                let signature = signature::Signer::try_sign(private, data).context("cannot sign")?;
                Vec::try_from(signature).context("cannot sign")
            }
            Self::Rsa(pair) => {
                let (name, padding) = rsa_scheme(flags)?;
                let mut signature = vec![0; pair.public().modulus_len()];
                let signed = pair.sign(padding, &ring::rand::SystemRandom::new(), data, &mut signature);
                signed.map_err(|_| Error::Unsupported("this inconsistent RSA key".to_owned()))?;
                Ok(Writer::default().bytes(name).bytes(signature).finish())
            }
        }
    }
}

/// Judges a key by what can be read without its passphrase.
pub(crate) fn check_supported(private: &PrivateKey) -> Result<(), Error> {
    let what = match private.public_key().key_data() {
        _ if private.cipher() == Cipher::TdesCbc => "a key that is encrypted with 3DES".to_owned(),
        KeyData::Ed25519(_) | KeyData::Ecdsa(_) => return Ok(()),
        KeyData::Rsa(key) if [2048, 3072, 4096].contains(&key.key_size()) => return Ok(()),
        KeyData::Rsa(key) => format!("an RSA key of {} bits", key.key_size()),
        other => format!("a key of type {}", other.algorithm()),
    };
    Err(Error::Unsupported(what))
}

pub(crate) fn rsa_scheme(flags: u32) -> Result<(&'static str, &'static dyn RsaEncoding), Error> {
    if flags & RSA_SHA2_256 != 0 {
        Ok(("rsa-sha2-256", &RSA_PKCS1_SHA256))
    } else if flags & RSA_SHA2_512 != 0 {
        Ok(("rsa-sha2-512", &RSA_PKCS1_SHA512))
    } else {
        Err(Error::Sha1)
    }
}

fn to_ring(pair: &RsaKeypair) -> Option<KeyPair> {
    let unsigned =
        |bytes: &[u8]| Zeroizing::new(bytes[bytes.iter().take_while(|byte| **byte == 0).count()..].to_vec());
    // OpenSSH's format leaves out the two CRT exponents.
    let derived = rsa::PrivateKey::try_from(pair).ok()?;
    let (public, private) = (pair.public(), pair.private());
    let components = KeyPairComponents {
        public_key: PublicKeyComponents {
            n: unsigned(public.n().as_bytes()),
            e: unsigned(public.e().as_bytes()),
        },
        d: unsigned(private.d().as_bytes()),
        p: unsigned(private.p().as_bytes()),
        q: unsigned(private.q().as_bytes()),
        dP: unsigned(&Zeroizing::new(derived.dp()?.to_be_bytes())),
        dQ: unsigned(&Zeroizing::new(derived.dq()?.to_be_bytes())),
        qInv: unsigned(private.iqmp().as_bytes()),
    };
    KeyPair::from_components(&components).ok()
}
