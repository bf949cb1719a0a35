//! Git in a box: the user's safe settings, and signing through the broker.
//!
//! On the host, [`Setup`] says what to put under [`DIR`]. In the box, git runs lbox's binary under the
//! names in [`LINKS`], and [`in_box::main`] plays those programs.

mod host;
pub mod in_box;
mod key;
mod wildcard;

pub use host::{File, Options, Setup, Sources, syntax};

/// Where the box finds the files and links of this crate.
pub const DIR: &str = "/.lbox/git";

/// All the settings, some of which stop git before 2.34.
pub const CONFIG: &str = "/.lbox/git/config";

/// What the box's system configuration includes: the part of [`CONFIG`] that any git can read.
/// It leads a later git to the rest.
pub const PORTABLE_CONFIG: &str = "/.lbox/git/portable";

/// The names in [`DIR`] that must be symbolic links to lbox's binary.
pub const LINKS: [&str; 5] = [name::SIGN, name::DEFAULT_KEY, name::SSH, name::GPG, name::GPGSM];

/// Names in [`DIR`].
mod name {
    pub const SIGN: &str = "sign";
    pub const DEFAULT_KEY: &str = "default-key";
    /// Under this name, git passes OpenSSH's options without probing.
    pub const SSH: &str = "ssh";
    pub const GPG: &str = "gpg";
    pub const GPGSM: &str = "gpgsm";

    pub const CONFIG: &str = "config";
    pub const PORTABLE: &str = "portable";
    pub const ALLOWED_SIGNERS: &str = "allowed_signers";
    pub const REVOKED_KEYS: &str = "revoked_keys";
    /// Public files under the names that they have on the host, for settings that name a host path.
    pub const STAND_INS: &str = "host";
}

/// What a user whose git signs with GPG or X.509 can do. Said at start, and again when signing fails.
const GPG_OPTIONS: &str = "in the box, sign with an SSH key (`git config --global gpg.format ssh`), import a key \
    there, or stop signing (`git config --global commit.gpgsign false`, likewise `tag.gpgsign`); or commit on \
    the host";

/// The same for a box that has no agent.
const NO_AGENT_OPTIONS: &str = "remove `ssh_agent = false` from config.toml, or `sshAgent` from \
    devcontainer.json; or, in the box, name a key that lives there in `user.signingkey`, or stop signing \
    (`git config --global commit.gpgsign false`, likewise `tag.gpgsign`)";
