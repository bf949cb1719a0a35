//! Turning a request into a process of the right user.

use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use lbox_base::{Context, Report};
use lbox_sys::{Identity, NewSession};
use rustix::process::{Gid, Uid};

use super::children::Child;
use super::{Process, Shared, StartError};
use crate::fs::Root;
use crate::ids::{Account, BOX_IDS, RemoteIds};

pub const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub(super) struct Launch<'a> {
    process: &'a Process,
    shared: &'a Shared,
    account: Account,
}

impl<'a> Launch<'a> {
    /// Looks the user up afresh, so that a `usermod` in the box counts at once.
    pub fn new(process: &'a Process, shared: &'a Shared) -> Result<Self, StartError> {
        let account = Root::open(Path::new("/"))?.account(&process.user, &shared.extra_groups)?;
        RemoteIds::of(&account)?;
        if !process.directory.is_dir() {
            let message = format!("the box has no folder {}", process.directory.display());
            return Err(Report::new(message).or_hint("name another with -w").into());
        }
        Ok(Self { process, shared, account })
    }

    pub fn owner(&self) -> (Uid, Gid) {
        (Uid::from_raw(self.account.uid), Gid::from_raw(self.account.gid))
    }

    pub fn start(
        &self,
        [input, output, errors]: [Stdio; 3],
        take_terminal: bool,
    ) -> Result<Child, StartError> {
        let Self { process, account, .. } = self;
        let (program, arguments) =
            process.argv.split_first().ok_or_else(|| Report::new("the command is empty"))?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(input).stdout(output).stderr(errors).env_clear();
        command.envs([("PATH", DEFAULT_PATH), ("HOME", &account.home)]);
        if self.shared.login_variables {
            command.env("SHELL", account.usable_shell());
            command.envs(account.name.iter().flat_map(|name| [("USER", name), ("LOGNAME", name)]));
        }
        command.envs(&process.env);

        let (uid, gid) = self.owner();
        let groups = account.groups.iter().filter(|gid| **gid < BOX_IDS).copied().map(Gid::from_raw);
        let groups = (!self.shared.host_groups).then(|| groups.collect());
        let directory = CString::new(process.directory.as_os_str().as_bytes()).context("bad folder name")?;
        lbox_sys::start_as(
            &mut command,
            NewSession { identity: Identity { uid, gid, groups }, directory, take_terminal },
        );
        self.shared.children.spawn(command, take_terminal).map_err(|error| self.explain(&error))
    }

    fn program_exists(&self) -> bool {
        let Process { argv, env, directory, .. } = self.process;
        let path = env.get("PATH").map_or(DEFAULT_PATH, String::as_str);
        let folders = if argv[0].as_bytes().contains(&b'/') { "" } else { path };
        folders.split(':').any(|folder| directory.join(folder).join(&argv[0]).is_file())
    }

    fn explain(&self, error: &io::Error) -> StartError {
        let program = self.process.argv[0].to_string_lossy();
        if error.kind() == ErrorKind::NotFound && self.program_exists() {
            let report = Report::new(format!("cannot run {program}: its interpreter is not in the box")).or_hint(
                "check a script's #! line and its line endings; a binary may be built for another C library",
            );
            return StartError { status: 126, report };
        }
        if error.kind() == ErrorKind::NotFound {
            let report = Report::new(format!("{program}: command not found in the box"))
                .or_hint("check the name, or install it in the box; for shell syntax, use `sh -c '...'`");
            return StartError { status: 127, report };
        }
        let (user, directory) = (self.account.label(), self.process.directory.display());
        let report = Report::new(format!("cannot run {program} as {user} in {directory}: {error}"));
        StartError { status: 126, report }
    }
}
