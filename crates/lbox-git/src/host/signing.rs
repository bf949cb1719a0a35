//! Turns the host's signing settings into ones that work in a box.

use std::path::Path;

use lbox_base::Report;

use super::config::Config;
use super::files::{HostFiles, Unread};
use super::{File, Options, Setup, in_dir};
use crate::key::{self, PublicKey};
use crate::{GPG_OPTIONS, NO_AGENT_OPTIONS, name};

const DEMANDS: [&str; 3] = ["commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"];

#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error(transparent)]
    Unread(#[from] Unread),
    #[error("it is not an SSH key with a readable public half")]
    NoKey,
    #[error("it holds a private key")]
    Private,
}

impl Setup {
    pub(super) fn add_signing(&mut self, config: &Config, files: &HostFiles<'_>, options: Options) {
        self.set("gpg.ssh.program", &in_dir(name::SIGN));
        self.set("gpg.ssh.defaultkeycommand", &in_dir(name::DEFAULT_KEY));
        self.set("gpg.openpgp.program", &in_dir(name::GPG));
        self.set("gpg.x509.program", &in_dir(name::GPGSM));
        self.add_trust(config, files);

        let format = config.get("gpg.format").unwrap_or("openpgp");
        let is_demanded = DEMANDS.iter().any(|key| config.is_true(key));
        if is_demanded && format != "ssh" {
            return self.keep_format(format);
        }
        self.set("gpg.format", "ssh");
        if is_demanded && !options.agent {
            let message =
                "your git signs with an SSH key, and this box has no agent: signing there will fail";
            self.notices.push(Report::new(message).or_hint(NO_AGENT_OPTIONS));
        }
        let key = config.get("user.signingkey").filter(|key| !key.is_empty());
        if let Some(key) = key.filter(|_| format == "ssh" && options.agent)
            && let Err(why) = self.add_key(key, files)
        {
            let key = if key::is_private(key.as_bytes()) { "in `user.signingkey`" } else { key };
            let message = format!("git in the box does not get your signing key {key}: {why}");
            let hint =
                "correct `user.signingkey` on the host; until then the box asks for the agent's first key";
            self.notices.push(Report::new(message).or_hint(hint));
        }
    }

    /// Another kind of signature may not be what the user's team accepts, so the choice is left to them.
    fn keep_format(&mut self, format: &str) {
        let (format, kind) = if format == "x509" { ("x509", "X.509") } else { ("openpgp", "GPG") };
        self.set("gpg.format", format);
        let message =
            format!("your git signs with {kind}, whose keys stay on the host: signing in the box will fail");
        self.notices.push(Report::new(message).or_hint(GPG_OPTIONS));
    }

    fn add_key(&mut self, setting: &str, files: &HostFiles<'_>) -> Result<(), Unusable> {
        let key = match PublicKey::from_line(setting) {
            Some(key) => key,
            None if setting.starts_with("key::") => return Err(Unusable::NoKey),
            None => self.add_key_file(&files.expand(setting), files)?,
        };
        self.set("user.signingkey", &format!("key::{key}"));
        Ok(())
    }

    fn add_key_file(&mut self, file: &Path, files: &HostFiles<'_>) -> Result<PublicKey, Unusable> {
        let read = |file: &Path| PublicKey::from_file(&files.read(file)?).ok_or(Unusable::NoKey);
        let (public, private) = (key::public_half(file), lbox_keys::private_path(file));
        let key = read(file).or_else(|why| read(&public).or_else(|_| read(&private)).map_err(|_| why))?;
        if files.read(&private).is_ok_and(|content| key::is_private(&content)) {
            self.signing_key_file = Some(private);
        }
        self.add_stand_in(&public, format!("{key}\n").into_bytes());
        Ok(key)
    }

    fn add_trust(&mut self, config: &Config, files: &HostFiles<'_>) {
        let mut carry = |key, name| self.carry(key, config.get(key)?, name, files);
        let revoked = carry("gpg.ssh.revocationfile", name::REVOKED_KEYS);
        let allowed = carry("gpg.ssh.allowedsignersfile", name::ALLOWED_SIGNERS);
        self.other_files.extend(revoked.map(|content| File { name: name::REVOKED_KEYS.into(), content }));
        if let (Some(content), Some(path)) = (allowed, config.get("gpg.ssh.allowedsignersfile")) {
            self.allowed_signers = Some(String::from_utf8_lossy(&content).into());
            self.add_stand_in(Path::new(path), content);
        }
    }

    /// Points `key` at `name`, and returns what that file must hold.
    fn carry(&mut self, key: &str, setting: &str, name: &str, files: &HostFiles<'_>) -> Option<Vec<u8>> {
        let file = files.expand(setting);
        if file.is_relative() && !setting.starts_with('~') {
            // It names a file of the repository, which git in the box can read for itself.
            self.set(key, setting);
            return None;
        }
        let why = match files.read(&file) {
            Ok(content) if key::is_private(&content) => Unusable::Private,
            Ok(content) => {
                self.set(key, &in_dir(name));
                return Some(content);
            }
            Err(why) => why.into(),
        };
        let message = format!("git in the box does not get {}: {why}", file.display());
        let hint = format!("correct `{key}` on the host; a relative path can name a file of the repository");
        self.notices.push(Report::new(message).or_hint(hint));
        None
    }

    fn add_stand_in(&mut self, file: &Path, content: Vec<u8>) {
        if let Some(file_name) = file.file_name().and_then(|name| name.to_str()) {
            self.other_files.push(File { name: format!("{}/{file_name}", name::STAND_INS), content });
        }
    }
}
