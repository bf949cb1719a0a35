use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use lbox_git::{DIR, LINKS, Options, Setup, Sources};
use tempfile::TempDir;

pub const IDENTITY: &str = "[user]\nname = Dev\nemail = dev@example.com\n";

/// `home` is the host's. The box has `box-home`, `lbox` for its files and `bin` for its whole `PATH`.
pub struct Rig {
    root: TempDir,
    agent: Option<Child>,
}

#[derive(Debug)]
pub struct Ran {
    pub ok: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert!(self.ok, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails_with(self, text: &str) {
        assert!(!self.ok && self.stderr.contains(text), "wanted {text:?} in {self:#?}");
    }
}

impl Rig {
    pub fn new() -> Self {
        let rig = Self { root: TempDir::new().unwrap(), agent: None };
        for folder in ["home/.ssh", "home/work/project", "box-home", "lbox", "bin"] {
            fs::create_dir_all(rig.path(folder)).unwrap();
        }
        let stand_in = std::env::current_exe().unwrap().with_file_name("").join("../examples/stand_in");
        assert!(stand_in.exists(), "run `cargo build -p lbox-git --examples` first");
        LINKS.iter().for_each(|name| symlink(&stand_in, rig.path("lbox").join(name)).unwrap());
        rig.install("git");
        rig.write("home/.gitconfig", IDENTITY);
        rig.on_host("git init -q work/project").succeeds();
        rig
    }

    /// With an agent that holds `~/.ssh/TYPE` for each of the key types.
    pub fn with_keys(types: &[&str]) -> Self {
        let mut rig = Self::new();
        let mut agent = Command::new("ssh-agent");
        let agent = agent.arg("-Da").arg(rig.path("agent.sock")).stdout(Stdio::piped()).spawn().unwrap();
        let output = rig.agent.insert(agent).stdout.as_mut().unwrap();
        BufReader::new(output).read_line(&mut String::new()).unwrap();
        for kind in types {
            let size = if *kind == "rsa" { "-b 2048" } else { "" };
            rig.on_host(&format!("ssh-keygen -qN '' -t {kind} {size} -f .ssh/{kind} && ssh-add .ssh/{kind}"))
                .succeeds();
        }
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn write_program(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `TYPE BASE64`.
    pub fn public_key(&self, name: &str) -> String {
        self.on_host(&format!("cut -d' ' -f1,2 .ssh/{name}.pub")).succeeds().trim().into()
    }

    /// Gives the box one of this machine's programs.
    pub fn install(&self, program: &str) {
        let found = self.on_host(&format!("command -v {program}")).succeeds();
        symlink(found.trim(), self.path("bin").join(program)).unwrap();
    }

    pub fn configure(&self, config: &str) {
        self.write("home/.gitconfig", format!("{IDENTITY}{config}\n"));
    }

    pub fn start(&self) -> Setup {
        self.start_with(Options { agent: true })
    }

    pub fn start_with(&self, options: Options) -> Setup {
        let sources = Sources(vec![self.path("home/.gitconfig")]);
        let setup =
            Setup::gather_from(&sources, &self.path("home"), &self.path("home/work/project"), options);
        for file in setup.files() {
            self.write(&format!("lbox/{}", file.name), file.content);
        }
        self.write("lbox/config", self.relocate(&setup.gitconfig));
        setup
    }

    pub fn on_host(&self, script: &str) -> Ran {
        let mut shell = self.shell(&self.path("home"), script);
        run(shell.current_dir(self.path("home")).env("PATH", std::env::var_os("PATH").unwrap()))
    }

    /// `$SIGN` is the signing program, and `$HOST` the host's home, for the test's own files.
    pub fn in_box(&self, script: &str) -> Ran {
        run(self
            .shell(&self.path("box-home"), script)
            .current_dir(self.path("home/work/project"))
            .env("PATH", self.path("bin"))
            .env("SIGN", self.path("lbox/sign"))
            .env("HOST", self.path("home"))
            .env("GIT_CONFIG_SYSTEM", self.path("lbox/config"))
            .envs(Setup::variables().map(|(name, value)| (name, self.relocate(&value)))))
    }

    fn shell(&self, home: &Path, script: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", script]).env_clear().env("HOME", home).env("GIT_CONFIG_SYSTEM", "/dev/null");
        shell.envs(self.agent.as_ref().map(|_| ("SSH_AUTH_SOCK", self.path("agent.sock"))));
        shell
    }

    fn relocate(&self, text: &str) -> String {
        text.replace(DIR, self.path("lbox").to_str().unwrap())
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Some(agent) = &mut self.agent {
            let _ = agent.kill().and_then(|()| agent.wait());
        }
    }
}

fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { ok: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}
