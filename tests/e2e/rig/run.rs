//! Runs a program with a clean environment.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Output, Running, Terminal, User};

#[derive(Debug, Clone)]
#[must_use = "nothing runs until `ok`, `fails`, `output`, `spawn` or `terminal`"]
pub struct Run {
    words: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    folder: PathBuf,
    input: Vec<u8>,
    /// Who runs it, and who root is.
    users: Option<(User, User)>,
}

impl Run {
    pub const PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

    /// A program of the rig's own, run as root.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let words = vec![program.as_ref().into()];
        Self { words, variables: Vec::new(), folder: "/".into(), input: Vec::new(), users: None }
    }

    pub(super) fn by(mut self, user: &User, root: &User) -> Self {
        self.users = Some((user.clone(), root.clone()));
        self
    }

    /// Runs it as the host's root, with root's home.
    pub fn by_root(mut self) -> Self {
        self.users = self.users.map(|(_, root)| (root.clone(), root));
        self
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args<S: AsRef<OsStr>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        self.words.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.folder = self.folder.join(folder);
        self
    }

    /// What `ok`, `fails` and `output` feed it. The default is nothing.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    #[track_caller]
    pub fn ok(self) -> Output {
        let output = self.output();
        assert_eq!(output.code, 0, "{output}");
        output
    }

    /// Expects a failure that is not a crash.
    #[track_caller]
    pub fn fails(self) -> Output {
        let output = self.output();
        assert!(
            output.code != 0 && !output.stderr.contains("panicked"),
            "expected a clean failure of {output}"
        );
        output
    }

    #[track_caller]
    pub fn output(mut self) -> Output {
        let input = std::mem::take(&mut self.input);
        self.spawn().feed(input).wait()
    }

    /// Starts it on pipes, and keeps its stdin open.
    pub fn spawn(self) -> Running {
        Running::start(self.command(&[]), format!("{:?}", self.words))
    }

    /// Starts it on a terminal of 80 columns and 24 rows.
    pub fn terminal(self) -> Terminal {
        let uid = self.users.as_ref().map_or(0, |(user, _)| user.uid);
        Terminal::start(self.env("TERM", "xterm-256color").command(&["--ctty"]), uid)
    }

    /// It gets neither the terminal nor the ignored signals of whoever runs the tests. Every wrapper execs,
    /// so the pid stays.
    fn command(&self, setsid_options: &[&str]) -> Command {
        let mut command = Command::new("/usr/bin/env");
        command.args(["--default-signal", "/usr/bin/setsid"]).args(setsid_options).current_dir(&self.folder);
        command.env_clear().env("PATH", Self::PATH).env("LANG", "C.UTF-8");
        if let Some((User { name, uid, gid, extra_gid, home }, _)) = &self.users {
            command.arg("/usr/bin/setpriv");
            command.args([
                format!("--reuid={uid}"),
                format!("--regid={gid}"),
                format!("--groups={gid},{extra_gid}"),
            ]);
            command.env("HOME", home).env("USER", name).env("LOGNAME", name).env("SHELL", "/bin/bash");
        }
        command.args(&self.words).envs(self.variables.iter().cloned());
        command
    }
}
