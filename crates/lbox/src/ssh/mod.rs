//! The host's side of SSH.
//!
//! ```text
//! <data>/boxes/ID/ssh.json   the box's host key; a box that has one has an entry
//! <data>/ssh/config          the entries, which the user's own config includes
//! <data>/ssh/known_hosts     the public keys
//! ```
//!
//! The last two are written afresh from the first, and never read back.

mod entry;
mod include;
mod proxy;

use std::fs::{self, File};
use std::path::PathBuf;

pub use entry::Entry;
pub use include::Include;
use lbox_base::stored::{self, Stored};
use lbox_base::{Context as _, Dirs, Report, Result};
use lbox_ssh::HostKey;
use lbox_supervisor::boxes::{BoxDir, Record};
pub use proxy::proxy;

use crate::context::Context;
use crate::output;
use crate::process::Remote;

/// What follows a box's name in its host name.
pub const SUFFIX: &str = ".lbox";
const HEADER: &str = "# lbox writes this file, and overwrites any change.\n";

/// Brings the box's entry up to date, and sees that the user's SSH config includes it, asking for
/// consent unless `consented`. Gives the host name, `NAME.lbox`.
pub fn prepare_for_editor(context: &Context, remote: &Remote, consented: bool) -> Result<String> {
    let entry = register(context, &remote.dir, &remote.record)?;
    let include = Include::new(context);
    if !include.is_in_place()? {
        let (line, file) = (&include.line, include.user_config.display());
        let question = format!("Editors find boxes through {file}. Put this line at its top?\n    {line}\n");
        if !(consented || output::can_ask() && output::confirm(&question)?) {
            let report =
                Report::new(format!("the editor cannot find the box until {file} starts with `{line}`"));
            return Err(report.or_hint("`lbox ssh-config --install` adds that line"));
        }
        include.add(context)?;
    }
    Ok(entry.host)
}

/// Gives the box an entry, if it has none, and brings all entries up to date.
pub fn register(context: &Context, dir: &BoxDir, record: &Record) -> Result<Entry> {
    let key = host_key(context, dir)?;
    write_entries(context)?;
    Entry::new(context, &record.name, &key)
}

/// After a box was removed or renamed. Costs nothing for a user who has no entries.
pub fn refresh(context: &Context) {
    if config_file(&context.dirs).exists()
        && let Err(report) = write_entries(context)
    {
        output::advice(&report.during("the SSH entries are out of date"));
    }
}

pub fn config_file(dirs: &Dirs) -> PathBuf {
    dirs.data.join("ssh/config")
}

fn known_hosts_file(dirs: &Dirs) -> PathBuf {
    dirs.data.join("ssh/known_hosts")
}

fn key_file(dir: &BoxDir) -> PathBuf {
    dir.path().join("ssh.json")
}

fn host_key(context: &Context, dir: &BoxDir) -> Result<HostKey> {
    if let Some(key) = HostKey::load(&key_file(dir))? {
        return Ok(key);
    }
    let _lock = lock(&context.dirs)?;
    match HostKey::load(&key_file(dir))? {
        Some(key) => Ok(key),
        None => HostKey::generate().and_then(|key| key.save(&key_file(dir)).map(|()| key)),
    }
}

fn write_entries(context: &Context) -> Result<()> {
    let _lock = lock(&context.dirs)?;
    let (mut config, mut known_hosts) = (String::from(HEADER), String::from(HEADER));
    let mut boxes = context.boxes()?;
    // A name leads to the first box that has it.
    boxes.dedup_by(|(_, one), (_, other)| one.name == other.name);
    for (dir, record) in boxes {
        // A damaged key is reported when its own box is asked for.
        let Ok(Some(key)) = HostKey::load(&key_file(&dir)) else { continue };
        let entry = Entry::new(context, &record.name, &key)?;
        config += &format!("\n{}\n", entry.text);
        known_hosts += &format!("{} {}\n", entry.host, entry.host_key);
    }
    [(known_hosts_file(&context.dirs), known_hosts), (config_file(&context.dirs), config)]
        .iter()
        .filter(|(path, text)| !fs::read(path).is_ok_and(|old| old == text.as_bytes()))
        .try_for_each(|(path, text)| stored::replace(path, text.as_bytes()))
}

/// Keeps other lbox commands from changing keys, entries or the user's config.
fn lock(dirs: &Dirs) -> Result<File> {
    let path = dirs.data.join("ssh");
    Dirs::create_private(&path)?;
    let locked = File::open(&path).and_then(|folder| folder.lock().map(|()| folder));
    locked.with_context(|| format!("cannot lock {}", path.display()))
}
