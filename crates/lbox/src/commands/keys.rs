//! `lbox keys`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use lbox_base::{Report, Result};
use lbox_keys::{Key, KeyType, Keyring, Source, Visibility};
use serde_json::json;

use crate::context::Context;
use crate::secrets::passphrase;
use crate::{agent, output};

/// List and manage the SSH keys that boxes can ask to use
#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Keys {
    #[command(flatten)]
    list: List,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, Args)]
struct List {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// List the keys of your agent, of your key files and of lbox's own
    List(List),
    /// Make an encrypted key of lbox's own, and print its public half
    Generate {
        name: String,
        /// ed25519, ecdsa, ecdsa-384, ecdsa-521, rsa or rsa-4096
        #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "ed25519")]
        kind: String,
    },
    /// Copy a private key file into lbox's own keys
    Import { name: String, file: PathBuf },
    /// Print a key's public half
    Export {
        /// A name, a fingerprint or a comment
        key: String,
        /// Print one of lbox's own keys whole, still encrypted
        #[arg(long)]
        private: bool,
    },
    /// Delete one of lbox's own keys, for good
    Delete {
        name: String,
        /// Do not ask
        #[arg(short, long)]
        force: bool,
    },
    /// Stop offering a key file that git's user.signingKey once named
    Forget { file: PathBuf },
    /// Let this project see only the keys that are attached to it
    Attach(Choice),
    /// Take keys away from this project; after the last, it sees none
    Detach(Choice),
}

#[derive(Debug, Args)]
struct Choice {
    /// A name, a fingerprint or a comment
    #[arg(value_name = "KEY", required_unless_present = "all")]
    keys: Vec<String>,
    /// Every key, present and future
    #[arg(long, conflicts_with = "keys")]
    all: bool,
}

impl Keys {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (keyring, upstream) = (context.keyring(), agent::upstream(context));
        let (upstream, project) = (upstream.as_deref(), context.project_folder()?);
        match &self.action {
            None => self.list.run(&keyring, &project, upstream),
            Some(Action::List(list)) => list.run(&keyring, &project, upstream),
            Some(Action::Generate { name, kind }) => {
                let kind: KeyType = kind.parse()?;
                keyring.check_new_name(name)?;
                added(&keyring.generate(name, kind, &passphrase::choose(name)?)?)
            }
            Some(Action::Import { name, file }) => {
                added(&keyring.import(name, file, || passphrase::choose(name))?)
            }
            Some(Action::Export { key, private: false }) => {
                output::line(keyring.export_public(key, upstream)?)
            }
            Some(Action::Export { key, private: true }) => {
                output::line(keyring.export_private(key)?.trim_end())
            }
            Some(Action::Delete { name, force }) => delete(&keyring, name, *force),
            Some(Action::Forget { file }) => {
                keyring.forget_file(file)?;
                output::step("Forgot the file; it comes back if git's settings name it when a box starts");
                Ok(())
            }
            Some(Action::Attach(Choice { keys, all })) => {
                if *all {
                    keyring.attach_all(&project)?;
                }
                keys.iter().try_for_each(|key| keyring.attach(&project, key, upstream).map(drop))?;
                say_visibility(&keyring, &project)
            }
            Some(Action::Detach(Choice { keys, all })) => {
                if *all {
                    keyring.detach_all(&project)?;
                }
                keys.iter().try_for_each(|key| keyring.detach(&project, key, upstream).map(drop))?;
                say_visibility(&keyring, &project)
            }
        }
    }
}

impl List {
    fn run(&self, keyring: &Keyring, project: &Path, upstream: Option<&Path>) -> Result<()> {
        let (listing, seen) = (keyring.survey(upstream)?, keyring.visible_to(Some(project), upstream)?);
        let is_visible = |key: &Key| seen.iter().any(|seen| seen.blob == key.blob);
        listing.problems.iter().for_each(output::advice);
        if self.json {
            let entry = |key: &Key| {
                json!({
                    "name": key.label(),
                    "type": key.algorithm,
                    "fingerprint": key.fingerprint,
                    "source": source(key),
                    "visible": is_visible(key),
                    "publicKey": key.public_line(),
                })
            };
            return output::json(&listing.keys.iter().map(entry).collect::<Vec<_>>());
        }
        if listing.keys.is_empty() {
            output::step("You have no SSH keys; `lbox keys generate NAME` makes one");
            return Ok(());
        }
        let row = |key: &Key| {
            let visible = if is_visible(key) { "yes" } else { "no" };
            [key.label().into(), key.algorithm.clone(), key.fingerprint.clone(), visible.into(), source(key)]
        };
        output::table(["NAME", "TYPE", "FINGERPRINT", "VISIBLE HERE", "SOURCE"], listing.keys.iter().map(row))
    }
}

fn source(key: &Key) -> String {
    match &key.source {
        Source::Agent => "agent".into(),
        Source::Own => "lbox".into(),
        Source::File(path) => path.display().to_string(),
    }
}

fn added(key: &Key) -> Result<()> {
    output::step(format!("Added the key {}, {}", key.label(), key.fingerprint));
    output::line(key.public_line())
}

fn delete(keyring: &Keyring, name: &str, force: bool) -> Result<()> {
    // Fails for a name that is not one of lbox's own, before any question.
    keyring.export_private(name)?;
    let is_confirmed =
        force || (output::can_ask() && output::confirm(&format!("Delete the key {name} for good?"))?);
    if !is_confirmed {
        let hint = format!(
            "confirm in a terminal, or add --force; `lbox keys export --private {name}` makes a backup"
        );
        return Err(Report::new(format!("the key {name} was not deleted")).or_hint(hint));
    }
    keyring.delete(name)?;
    output::step(format!("Deleted the key {name}"));
    Ok(())
}

fn say_visibility(keyring: &Keyring, project: &Path) -> Result<()> {
    let seen = match keyring.visibility(project)? {
        Visibility::All => "all your keys".into(),
        Visibility::Only(keys) if keys.is_empty() => "no key; `lbox keys attach --all` restores them".into(),
        Visibility::Only(keys) => {
            format!("only {}", keys.iter().map(|key| &*key.label).collect::<Vec<_>>().join(", "))
        }
    };
    output::step(lbox_base::text::one_line(&format!("{} sees {seen}", project.display())));
    Ok(())
}
