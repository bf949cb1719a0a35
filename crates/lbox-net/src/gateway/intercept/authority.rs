//! A box's own CA.
//!
//! It has no name constraints: programs read their CAs once, and a secret may be added while they run.

use std::fmt;
use std::time::{Duration, SystemTime};

use lbox_base::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const AUTHORITY_DAYS: u32 = 20 * 365;
const SERVER_DAYS: u32 = 30;

/// Serialised, it holds the key, so it must be stored where no box can read it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Authority {
    certificate: String,
    key: String,
}

impl Authority {
    pub fn generate() -> Result<Self> {
        let generate = || {
            let key = KeyPair::generate()?;
            let certificate = own_parameters(&key).self_signed(&key)?.pem();
            Ok::<_, rcgen::Error>(Self { certificate, key: key.serialize_pem() })
        };
        generate().context("cannot make the box's certificate authority")
    }

    /// What the box must trust.
    pub fn certificate_pem(&self) -> &str {
        &self.certificate
    }

    /// A fresh certificate and key for a name or an address.
    pub(super) fn certify(
        &self,
        host: &str,
    ) -> Result<(CertificateDer<'static>, PrivateKeyDer<'static>), rcgen::Error> {
        let own_key = KeyPair::from_pem(&self.key)?;
        let issuer = Issuer::new(own_parameters(&own_key), own_key);
        let mut server = parameters("lbox gateway", SERVER_DAYS);
        server.subject_alt_names = CertificateParams::new([host.into()])?.subject_alt_names;
        server.is_ca = IsCa::ExplicitNoCa;
        server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict verification asks for it.
        server.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok((server.signed_by(&key, &issuer)?.into(), key.into()))
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Authority").finish_non_exhaustive()
    }
}

/// The name follows from the key, so that signing needs no parser for the stored certificate.
fn own_parameters(key: &KeyPair) -> CertificateParams {
    let tag = hex::encode(key.public_key_raw().last_chunk::<4>().unwrap_or(&[0; 4]));
    let mut own = parameters(&format!("lbox box CA {tag}"), AUTHORITY_DAYS);
    own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    own.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    own
}

fn parameters(common_name: &str, days: u32) -> CertificateParams {
    let now = SystemTime::now();
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters.not_before = (now - DAY).into();
    parameters.not_after = (now + DAY * days).into();
    parameters
}
