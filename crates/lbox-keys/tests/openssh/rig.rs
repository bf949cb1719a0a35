use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use base64ct::{Base64, Encoding};
use lbox_base::{Dirs, Result};
use lbox_keys::{AskPassphrase, Key, Keyring, PassphraseRequest, SignRequest, Zeroizing};
use ssh_key::{HashAlg, LineEnding, PublicKey, Signature, SshSig};

/// A home folder. Commands run in its `.ssh`, and file names are relative to that.
pub struct Home {
    pub folder: tempfile::TempDir,
    pub keyring: Keyring,
}

pub struct Agent {
    process: Child,
    pub socket: PathBuf,
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub fn never(request: &PassphraseRequest) -> Option<Zeroizing<String>> {
    panic!("asked for the passphrase of {}", request.key)
}

pub fn secret(_: &PassphraseRequest) -> Option<Zeroizing<String>> {
    Some("secret".to_owned().into())
}

pub fn request(upstream: Option<&Path>) -> SignRequest<'_> {
    SignRequest { data: b"data", flags: 4, binds: &[], upstream }
}

pub fn string(bytes: &[u8]) -> Vec<u8> {
    [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat()
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let report = result.unwrap_err();
    assert!(format!("{report}; {}", report.hint.as_deref().unwrap()).contains(words), "{report:?}");
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join(".ssh")).unwrap();
        Self { keyring: Keyring::new(&Dirs::new(folder.path(), |_| None), folder.path()), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(".ssh").join(name)
    }

    pub fn data(&self, name: &str) -> PathBuf {
        self.folder.path().join(".local/share/lbox/keys").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        lbox_base::stored::replace(&self.path(name), content.as_ref()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn blob(&self, name: &str) -> Vec<u8> {
        Base64::decode_vec(self.read(name).split_whitespace().nth(1).unwrap()).unwrap()
    }

    pub fn run(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path("")).env("SSH_AUTH_SOCK", self.path("agent"));
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// An unencrypted Ed25519 key with its name as the comment, unless `options` say otherwise.
    pub fn keygen(&self, name: &str, options: &str) {
        self.run(&format!("ssh-keygen -q -t ed25519 -a 1 -N '' -C '{name}' -f '{name}' {options}"));
    }

    pub fn start_agent(&self) -> Agent {
        let socket = self.path("agent");
        let mut command = Command::new("ssh-agent");
        let mut process = command.args(["-D", "-a"]).arg(&socket).stdout(Stdio::piped()).spawn().unwrap();
        // It prints once it listens.
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Agent { process, socket }
    }

    pub fn comments(&self, upstream: Option<&Path>) -> Vec<String> {
        self.keyring.list(upstream).unwrap().into_iter().map(|key| key.comment).collect()
    }

    /// Signs a file, has `ssh-keygen` check the signature, and gives its algorithm.
    pub fn sign_and_check(&self, key: &Key, request: SignRequest<'_>, ask: &AskPassphrase<'_>) -> String {
        let data = SshSig::signed_data("test", HashAlg::Sha512, b"text").unwrap();
        let blob = self.keyring.sign(key, SignRequest { data: &data, ..request }, ask).unwrap();
        assert!(lbox_keys::verify(&key.blob, &data, &blob));
        assert!(!lbox_keys::verify(&key.blob, b"other data", &blob));

        let public = PublicKey::from_bytes(&key.blob).unwrap().key_data().clone();
        let public = public.certificate().map_or(&public, |certificate| certificate.public_key()).clone();
        let signature = Signature::try_from(blob.as_slice()).unwrap();
        let algorithm = signature.algorithm().to_string();
        let signature = SshSig::new(public, "test", HashAlg::Sha512, signature).unwrap();
        self.write("signature", signature.to_pem(LineEnding::LF).unwrap());
        let verdict = self.run("printf text | ssh-keygen -Y check-novalidate -n test -s signature");
        assert!(verdict.contains(&key.fingerprint), "{verdict}");
        algorithm
    }
}
