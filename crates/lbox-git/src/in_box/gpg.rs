//! Stands in front of the image's `gpg` and `gpgsm`, to explain why signing failed.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use lbox_base::Result;

use super::error::Error;
use super::{FAILURE, programs, tell_user};
use crate::name;

pub fn main(name: &str, args: &[OsString]) -> Result<ExitCode> {
    let program = programs::find(name);
    if !args.iter().any(|arg| arg == "-bsau") {
        let Some(program) = program else {
            tell_user(&Error::NeedsGpg(name.into()).into());
            return Ok(FAILURE.into());
        };
        return programs::hand_over(Command::new(program).args(args));
    }
    let status = program.map_or(Ok(FAILURE), |program| programs::run(Command::new(program).args(args)))?;
    if status != 0 {
        tell_user(&Error::NoGpgKey(if name == name::GPGSM { "X.509" } else { "GPG" }).into());
    }
    Ok(status.into())
}
