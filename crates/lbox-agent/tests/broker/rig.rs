//! A broker on a thread, with a home of its own, a real `ssh-agent` behind it and a scripted askpass.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use lbox_agent::broker::{self, Options};
use lbox_agent::in_box::Client;
use lbox_agent::wire::Writer;
use lbox_agent::{Broker, Caller, Places, Session};
use lbox_audit::{Answer, Event};
use lbox_base::{Dirs, Result};
use sha2::{Digest, Sha512};
use tempfile::TempDir;

pub const PATIENT: Options = Options { stay: false, timeout: Duration::from_secs(120) };

pub struct Rig {
    pub home: TempDir,
    pub dirs: Dirs,
    pub places: Places,
    pub agents: Vec<Child>,
    pub first_broker: Option<JoinHandle<Result<()>>>,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(PATIENT)
    }

    pub fn with(options: Options) -> Self {
        let home = tempfile::tempdir().unwrap();
        // Too long for a socket's address.
        let dirs = Dirs::new(&home.path().join("long".repeat(30)), |_| None);
        let places = Places::new(&dirs, Some(home.path()));
        let mut rig = Self { home, dirs, places, agents: Vec::new(), first_broker: None };
        rig.succeed("ssh-keygen -q -t ed25519 -N '' -C work -f key");
        rig.start_agent("upstream");
        rig.first_broker = Some(rig.start_broker(options));
        eventually("the broker listens", || Broker::connect(&rig.places).unwrap().is_some());
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn start_broker(&self, options: Options) -> JoinHandle<Result<()>> {
        let (places, dirs, home) = (self.places.clone(), self.dirs.clone(), self.path(""));
        thread::spawn(move || broker::run(&places, &dirs, &home, options))
    }

    pub fn start_agent(&mut self, name: &str) {
        let mut command = Command::new("ssh-agent");
        let mut agent = command.arg("-Da").arg(self.path(name)).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(agent.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        self.agents.push(agent);
        self.succeed(&format!("SSH_AUTH_SOCK={name} ssh-add key"));
        self.remember(&[("SSH_AUTH_SOCK", &self.path(name))]);
    }

    pub fn remember(&self, variables: &[(&str, &Path)]) {
        let variable = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        Session::from_variables(variable).remember(&self.places).unwrap();
    }

    /// Another process writes it: a fork on another thread would keep it open, and so not executable.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let home = self.home.path().display();
        self.succeed(&format!("cat > new <<'END'\n#!/bin/sh\ncd {home}\n{body}\nEND"));
        fs::set_permissions(self.path("new"), fs::Permissions::from_mode(0o755)).unwrap();
        fs::rename(self.path("new"), self.path(name)).unwrap();
        self.path(name)
    }

    /// Has every dialog logged, and then answered by a line of shell.
    pub fn askpass(&self, answer: &str) {
        let log = r#"printf '%s: %s\0' "$SSH_ASKPASS_PROMPT" "$1" >> prompts"#;
        let script = self.script("askpass", &format!("{log}\n{answer}"));
        self.remember(&[
            ("SSH_ASKPASS", &script),
            ("WAYLAND_DISPLAY", &script),
            ("SSH_ASKPASS_REQUIRE", Path::new("prefer")),
        ]);
    }

    pub fn prompts(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("prompts")).unwrap_or_default();
        log.split_terminator('\0').map(String::from).collect()
    }

    /// Runs shell in the home, behind the broker's socket for the host.
    pub fn shell(&self, script: &str) -> Output {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .current_dir(self.path(""))
            .env("SSH_AUTH_SOCK", self.places.host_socket());
        command.output().unwrap()
    }

    pub fn succeed(&self, script: &str) -> String {
        let output = self.shell(script);
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn caller(&self, name: &str) -> Caller {
        Caller {
            name: name.into(),
            start: 0,
            project: Some(self.path(name)),
            audit: self.path(&format!("{name}.jsonl")),
        }
    }

    pub fn try_connect(&self, caller: Caller) -> Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair().unwrap();
        Broker::connect_or_start(&self.places, || Command::new("true"))?.hand_over(theirs, caller)?;
        Ok(ours)
    }

    pub fn connect(&self, name: &str) -> UnixStream {
        self.try_connect(self.caller(name)).unwrap()
    }

    /// Has a box sign a commit with its first key, as git would. The error is the reason for the refusal.
    pub fn commit(&self, name: &str, subject: &str) -> Result<(), String> {
        let client = Client::from(self.connect(name));
        let object = format!("tree 4b82\nauthor A <a@example.com> 1 +0000\n\n{subject}\n");
        client.announce_object(object.as_bytes()).unwrap();
        sign(&client, &sshsig("git", &object))
    }

    pub fn events(&self, name: &str) -> Vec<Event> {
        lbox_audit::read(&self.caller(name).audit)
            .unwrap()
            .into_iter()
            .filter_map(|it| it.event.ok())
            .collect()
    }

    pub fn requests(&self, name: &str) -> usize {
        self.events(name).iter().filter(|event| matches!(event, Event::SignRequested { .. })).count()
    }

    pub fn answers(&self, name: &str) -> Vec<Answer> {
        let answer = |event| if let Event::SignAnswered { answer, .. } = event { Some(answer) } else { None };
        self.events(name).into_iter().filter_map(answer).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Ok(Some(broker)) = Broker::connect(&self.places) {
            let _ = broker.stop();
        }
        for agent in &mut self.agents {
            let _ = agent.kill().and_then(|()| agent.wait());
        }
    }
}

pub fn sshsig(namespace: &str, content: &str) -> Vec<u8> {
    let start = Writer::default().raw(b"SSHSIG").bytes(namespace).bytes("");
    start.bytes("sha512").bytes(Sha512::digest(content)).finish()
}

pub fn sign(client: &Client, data: &[u8]) -> Result<(), String> {
    sign_with(client, &client.keys().unwrap()[0].blob, data)
}

pub fn sign_with(client: &Client, key: &[u8], data: &[u8]) -> Result<(), String> {
    let signature = client.sign(key, data, 0).unwrap();
    let signature = signature.ok_or_else(|| client.last_refusal().unwrap().unwrap().reason)?;
    assert!(lbox_keys::verify(key, data, &signature));
    Ok(())
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
