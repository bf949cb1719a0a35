//! Before 2.44, `git tag -s` prints an SSH signer's failure, then makes the tag unsigned and succeeds.
//! No exit status changes that, so such a git is ended.

use std::fs::{self, File};
use std::io::Read;
use std::process::Command;

use lbox_base::Report;
use rustix::process::{Signal, getppid, kill_process};

use super::arguments::Arguments;
use super::tell_user;

const FIXED_IN: (u32, u32) = (2, 44);

/// Call it when signing has failed.
pub fn prevent(arguments: &Arguments, why: &Report) {
    let Some(git) = getppid().filter(|_| is_tag(arguments)) else { return };
    if git_version(git.as_raw_pid()).is_some_and(|version| version < FIXED_IN) {
        tell_user(why);
        tell_user(&Report::new("ending git, since this version would go on to make an unsigned tag"));
        let _ = kill_process(git, Signal::TERM);
    }
}

fn is_tag(arguments: &Arguments) -> bool {
    let mut start = [0; 7];
    let read = |file| File::open(file).and_then(|mut file| file.read_exact(&mut start));
    arguments.files.first().map(read).is_some_and(|read| read.is_ok()) && start == *b"object "
}

/// `None` if the process is not git.
fn git_version(pid: i32) -> Option<(u32, u32)> {
    let program = fs::read_link(format!("/proc/{pid}/exe")).ok().filter(|path| path.ends_with("git"))?;
    let output = String::from_utf8(Command::new(program).arg("--version").output().ok()?.stdout).ok()?;
    let mut numbers =
        output.strip_prefix("git version ")?.trim().split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
