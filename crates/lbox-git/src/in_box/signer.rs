//! Git's `gpg.ssh.program`: decides who does the work.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use lbox_base::Result;

use super::arguments::Arguments;
use super::error::Error;
use super::{programs, sign, unsigned_tag, verify};
use crate::name;

/// Set for a program of the user's, which may well call this one again.
const HANDED_OVER: &str = "LBOX_SIGNER_HANDED_OVER";

pub fn main(dir: &Path, args: &[OsString]) -> Result<ExitCode> {
    if let Some(program) = outranked_program(dir) {
        return programs::hand_over(Command::new(program).args(args).env(HANDED_OVER, "1"));
    }
    let Some(mut arguments) = Arguments::parse(args).filter(|arguments| arguments.has('Y')) else {
        return keygen(args, "this command");
    };
    if arguments.text("-Y")? == "sign" {
        return sign::main(dir, &arguments).inspect_err(|why| unsigned_tag::prevent(&arguments, why));
    }
    use_host_signers(dir, &mut arguments);
    match programs::find("ssh-keygen") {
        Some(keygen) => programs::hand_over(Command::new(keygen).args(arguments.to_vec())),
        None => verify::main(&arguments),
    }
}

pub fn keygen(args: &[OsString], task: &'static str) -> Result<ExitCode> {
    let keygen = programs::find("ssh-keygen").ok_or(Error::needs_keygen(task))?;
    programs::hand_over(Command::new(keygen).args(args))
}

/// The host's file of the same name, for a path that means nothing in the box.
pub fn stand_in(dir: &Path, missing: &Path) -> Option<PathBuf> {
    Some(dir.join(name::STAND_INS).join(missing.file_name()?)).filter(|file| file.is_file())
}

/// The program that git would have run but for [`crate::Setup::variables`], if the box has it.
fn outranked_program(dir: &Path) -> Option<PathBuf> {
    // Git sets GIT_EXEC_PATH for what it runs.
    if env::var_os(HANDED_OVER).is_some() || env::var_os("GIT_EXEC_PATH").is_none() {
        return None;
    }
    let query = ["config", "--null", "--type=path", "--get-all", "gpg.ssh.program"];
    let values = Command::new("git").args(query).output().ok()?.stdout;
    let mut values = values.split(|&byte| byte == 0).map(|value| Path::new(OsStr::from_bytes(value)));
    let program = values.rfind(|value| !value.as_os_str().is_empty() && *value != dir.join(name::SIGN))?;
    // This program does all that `ssh-keygen` does, and tells the prompt what is signed.
    programs::find(program).filter(|_| !program.ends_with("ssh-keygen"))
}

fn use_host_signers(dir: &Path, arguments: &mut Arguments) {
    let missing = arguments.path("-f").ok().filter(|file| !file.exists());
    let Some(signers) = missing.and_then(|file| stand_in(dir, file)) else { return };
    arguments.set('f', signers);
    // Git drops a revocation file that it cannot find, and the host's signers must not come without theirs.
    let revoked = dir.join(name::REVOKED_KEYS);
    if !arguments.has('r') && revoked.exists() {
        arguments.set('r', revoked);
    }
}
