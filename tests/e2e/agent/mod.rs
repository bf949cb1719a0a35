//! The confirming agent, with real git and OpenSSH on both sides.

mod asking;
mod broker;
mod images;
mod keys;
mod login;
mod signing;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::rig::*;

const AUTHOR: &str = "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n";
const PASSPHRASE: &str = "open sesame";
const COMMIT: &str = "git commit -q -S --allow-empty -m";

/// A world whose user has a git identity and an agent with the key `laptop`, and no way yet to be asked.
struct Host {
    agent: Running,
    world: World,
}

impl Host {
    fn new() -> Self {
        let world = World::new();
        let host = Self { agent: start_agent(&world, "agent.sock"), world };
        host.write(".gitconfig", AUTHOR);
        host.sh("mkdir -m 700 .ssh; ssh-keygen -q -t ed25519 -N '' -C laptop -f laptop");
        host.use_agent("agent.sock");
        host
    }

    /// Like [`Host::new`], with a user who allows each request once.
    fn allowing() -> Self {
        let host = Self::new();
        host.answer("true");
        host
    }

    fn use_agent(&self, socket: &str) {
        let socket = self.world.user.home.join(socket);
        self.world.command("ssh-add").arg("laptop").env("SSH_AUTH_SOCK", &socket).ok();
        self.world.lbox(["ls"]).env("SSH_AUTH_SOCK", &socket).ok();
    }

    /// From now on an askpass notes each prompt, gives [`PASSPHRASE`] when asked, and else runs `shell`.
    fn answer(&self, shell: &str) {
        let script = format!(
            "#!/bin/sh\ncd; printf '%s\\0' \"$1\" >>prompts\n\
             [ \"$SSH_ASKPASS_PROMPT\" = confirm ] || exec echo '{PASSPHRASE}'\n. ./answer\n"
        );
        self.write("answer", shell);
        // Written by another process: a descriptor open for writing here would leak into other tests' forks.
        self.world.command("sh").args(["-c", "cat >askpass"]).stdin(script).ok();
        let askpass = self.world.user.home.join("askpass");
        fs::set_permissions(&askpass, fs::Permissions::from_mode(0o755)).unwrap();
        // Any file passes for a display, which outlasts the next command as a forced askpass would not.
        let on_desktop = self.world.lbox(["ls"]).env("WAYLAND_DISPLAY", &askpass);
        on_desktop.env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "prefer").ok();
    }

    /// The prompts since the last call.
    fn prompts(&self) -> Vec<String> {
        let path = self.world.user.home.join("prompts");
        let all = fs::read_to_string(&path).unwrap_or_default();
        let _ = fs::remove_file(path);
        all.split_terminator('\0').map(String::from).collect()
    }

    #[track_caller]
    fn asked_once(&self, parts: &[&str]) -> String {
        let prompts = self.prompts();
        let [prompt] = &prompts[..] else { panic!("expected exactly one prompt: {prompts:#?}") };
        assert_has(prompt, parts);
        prompt.clone()
    }

    fn write(&self, name: &str, content: &str) {
        self.world.user.write(&self.world.user.home.join(name), content);
    }

    /// Shell in the user's home, with their own agent. Gives the output, trimmed.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let shell = self.world.command("sh").args(["-ec", script]);
        shell.env("SSH_AUTH_SOCK", self.world.user.home.join("agent.sock")).ok().stdout.trim().into()
    }

    fn fingerprint(&self, file: &str) -> String {
        self.sh(&format!("ssh-keygen -lf {file} | cut -d' ' -f2"))
    }

    /// A running Debian box with an empty repository.
    fn repository(&self, name: &str) -> Project<'_> {
        started(self.world.project(name, json!({ "image": DEBIAN, "remoteUser": "vscode" })))
    }

    /// Checks with the host's own git and `ssh-keygen` that this public key signed the last commit.
    #[track_caller]
    fn verify(&self, project: &Project<'_>, public_key: &str) {
        self.sh(&format!("echo \"dev@example.com $(cat {public_key})\" >signers"));
        let signers = format!("gpg.ssh.allowedSignersFile={}/signers", self.world.user.home.display());
        let settings = ["-c", &signers, "-c", "gpg.ssh.program=ssh-keygen"];
        project.command("git").args(settings).args(["verify-commit", "HEAD"]).ok().says("Good");
    }

    fn brokers(&self) -> Vec<Process> {
        self.world.processes_with("internal broker")
    }
}

fn start_agent(world: &World, socket: &str) -> Running {
    let agent = world.command("ssh-agent").arg("-Da").arg(world.user.home.join(socket)).spawn();
    agent.expect("Agent pid");
    agent
}

#[track_caller]
fn started(project: Project<'_>) -> Project<'_> {
    project.lbox(["up"]).ok();
    project.sh("git init -q").ok();
    project
}

fn commit(project: &Project<'_>, subject: &str) -> Run {
    project.sh(&format!("{COMMIT} '{subject}'"))
}

fn box_name(project: &Project<'_>) -> String {
    project.lbox(["up", "--json"]).ok().json()["name"].as_str().unwrap().into()
}

/// The kind of each answer in the box's audit record.
fn answers(project: &Project<'_>) -> Vec<String> {
    let record = project.lbox(["audit", "--json"]).ok().stdout;
    let entries = record.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries.filter_map(|entry| entry["answer"]["kind"].as_str().map(String::from)).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "expected {part:?} in:\n{text}"));
}
