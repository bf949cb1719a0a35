//! The programs that git runs in a box. Unlike other library code, they print.

mod agent;
mod allowed_signers;
mod arguments;
mod error;
mod gpg;
mod programs;
mod sign;
mod signer;
mod ssh;
mod unsigned_tag;
mod verify;

use std::ffi::{OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::ExitCode;

use lbox_base::{Context, Report, Result, text};

use crate::{DIR, name};

/// What OpenSSH's programs exit with on a failure of their own.
const FAILURE: u8 = 255;

/// Plays the program that `program_name` (the whole of `argv[0]`) names, if it is one of [`crate::LINKS`].
pub fn main(program_name: &OsStr, args: &[OsString]) -> Option<ExitCode> {
    let program = Path::new(program_name);
    let dir = program.parent().filter(|dir| dir.is_absolute()).unwrap_or(Path::new(DIR));
    let outcome = match program.file_name()?.to_str()? {
        name::SIGN => signer::main(dir, args),
        name::DEFAULT_KEY => agent::print_default_key(),
        name::SSH => ssh::main(args),
        gpg @ (name::GPG | name::GPGSM) => gpg::main(gpg, args),
        _ => return None,
    };
    Some(outcome.unwrap_or_else(|report| {
        let _ = io::stderr().write_all(render(&report).as_bytes());
        ExitCode::from(FAILURE)
    }))
}

fn print(text: &str) -> Result<ExitCode> {
    io::stdout().write_all(text.as_bytes()).context("cannot write to standard output")?;
    Ok(ExitCode::SUCCESS)
}

/// Reaches the user even when git captures this program's output and drops it.
fn tell_user(report: &Report) {
    let parent_stderr = format!("/proc/{}/fd/2", std::os::unix::process::parent_id());
    // In a regular file, git's next line would overwrite ours.
    let is_stream = fs::metadata(&parent_stderr)
        .is_ok_and(|file| file.file_type().is_fifo() || file.file_type().is_char_device());
    let flags = (rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::NOCTTY).bits().cast_signed();
    let mut options = OpenOptions::new();
    std::os::unix::fs::OpenOptionsExt::custom_flags(options.write(true), flags);
    let text = render(report);
    if !(is_stream && options.open(parent_stderr).and_then(|mut out| out.write_all(text.as_bytes())).is_ok())
    {
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

fn render(report: &Report) -> String {
    let hint = report.hint.as_ref().map(|hint| format!("hint: {}\n", text::one_line(hint)));
    format!("lbox: {}\n{}", text::one_line(&report.message), hint.unwrap_or_default())
}
