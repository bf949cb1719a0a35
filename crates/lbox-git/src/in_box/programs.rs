//! The image's own programs.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use lbox_base::{Context, Result};

/// Finds a program as a shell would, but never this binary under one of its names.
pub fn find(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let name = Path::new(name.as_ref());
    let identity = |file: &fs::Metadata| (file.dev(), file.ino());
    let own = fs::metadata("/proc/self/exe").ok().as_ref().map(identity);
    let is_other_program = |path: &PathBuf| {
        fs::metadata(path)
            .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0 && Some(identity(&file)) != own)
    };
    if name.components().count() > 1 {
        return Some(name.to_owned()).filter(is_other_program);
    }
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).map(|folder| folder.join(name)).find(is_other_program)
}

/// Replaces this process, so it returns only errors.
pub fn hand_over(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Returns the exit status as a shell would report it.
pub fn run(command: &mut Command) -> Result<u8> {
    let code = |status: ExitStatus| status.code().or(status.signal().map(|signal| 128 + signal));
    let status =
        command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok(code(status).and_then(|code| u8::try_from(code).ok()).unwrap_or(super::FAILURE))
}
