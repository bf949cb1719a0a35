//! A git repository. The host's git fetches it, in a box that has nothing of the user's.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use lbox_base::{Context, Report, Result, text};
use lbox_recipe::{Mount, Run};
use lbox_runtime::fs::Root;
use lbox_runtime::init::{DEFAULT_PATH, Exit};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use url::Url;

use super::Fetched;
use crate::failure::with_refusals;
use crate::run::Sandbox;

const SCRIPT: &str = include_str!("../../../../hooks/git-checkout.sh");
const NO_GIT: Exit = Exit::Code(127);
const CA_FILE: &str = "/git/ca.pem";

pub(super) struct Checkout<'a> {
    pub url: &'a Url,
    pub reference: &'a str,
    pub folder: &'a str,
    pub checksum: Option<&'a str>,
    pub keep_git_dir: bool,
}

impl Checkout<'_> {
    /// Changes this process for good.
    pub fn make(&self, sandbox: &Sandbox, into: &Path) -> Result<Fetched> {
        if self.reference.starts_with(['-', '+']) || self.reference.contains([':', '*']) {
            let message = format!("{:?} cannot name a branch, a tag or a commit", self.reference);
            return Err(Report::new(message).or_hint("write the source as URL#REFERENCE:FOLDER"));
        }
        let (changes, work, log) = (into.join("changes"), into.join("work"), into.join("log"));
        let output = File::create(&log).with_context(|| format!("cannot create {}", log.display()))?;
        let ended = sandbox.run_host_programs(&self.step(), (&changes, &work), output.into())?;
        match ended.exit {
            Exit::Code(0) => {}
            NO_GIT => return Err(Report::new("the host has no git in /usr").or_hint("install git")),
            _ => return Err(with_refusals(complaint(&end_of(&log).unwrap_or_default()), &ended.refusals)),
        }

        let root = Root::open(&changes)?;
        let digest = self.commit(&root)?;
        Ok(Fetched { path: changes.join(self.find_folder(&root)?), digest })
    }

    fn step(&self) -> Run {
        let script = "/git/checkout";
        let git_dir = if self.keep_git_dir { "keep" } else { "drop" };
        let env = [
            ("PATH", DEFAULT_PATH),
            ("HOME", "/git"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
            // These hold for submodules too.
            ("GIT_ALLOW_PROTOCOL", "https:http:git"),
            ("GIT_HTTP_LOW_SPEED_LIMIT", "1"),
            ("GIT_HTTP_LOW_SPEED_TIME", "60"),
        ];
        let mut run = Run {
            argv: [script, self.url.as_str(), self.reference, git_dir].map(Into::into).into(),
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            mounts: vec![Mount::Script { target: script.into(), text: SCRIPT.into() }],
            ..Run::default()
        };
        // The box has the system's CAs already.
        if let Some(text) = std::env::var_os("SSL_CERT_FILE").and_then(|file| fs::read_to_string(file).ok()) {
            run.mounts.push(Mount::Script { target: CA_FILE.into(), text });
            run.env.insert("GIT_SSL_CAINFO".into(), CA_FILE.into());
        }
        run
    }

    /// `--checksum` may be the start of the commit's id, or of an annotated tag's.
    fn commit(&self, root: &Root) -> Result<String> {
        let mut ids = String::new();
        root.open_at("git/ids", OFlags::RDONLY | OFlags::NONBLOCK)
            .and_then(|file| File::from(file).take(256).read_to_string(&mut ids))
            .context("git named no commit")?;
        let commit = ids.lines().next().unwrap_or_default();
        match self.checksum.map(str::to_ascii_lowercase) {
            Some(wanted) if !ids.lines().any(|id| id.starts_with(&wanted)) => {
                Err(Report::new(format!("{} is at {commit}, but --checksum says {wanted}", self.reference))
                    .or_hint("find out why it moved before you correct --checksum"))
            }
            _ => Ok(commit.into()),
        }
    }

    /// The path is used on the host, so it must not lead through any of the repository's symlinks.
    fn find_folder(&self, root: &Root) -> Result<String> {
        let path = format!("git/tree/{}", self.folder);
        let (flags, resolve) =
            (OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
        if path.split('/').any(|name| name == "..")
            || openat2(root, &path, flags, Mode::empty(), resolve).is_err()
        {
            return Err(Report::new(format!("it has no folder {:?}", self.folder))
                .or_hint("after the colon, name a real folder of the repository, not a link"));
        }
        Ok(path)
    }
}

/// A server can make git print any amount.
fn end_of(log: &Path) -> io::Result<Vec<u8>> {
    const MAX: u64 = 64 << 10;
    let (mut file, mut end) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX)))?;
    file.take(MAX).read_to_end(&mut end)?;
    Ok(end)
}

fn complaint(log: &[u8]) -> Report {
    let log = String::from_utf8_lossy(log);
    let last = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("git failed");
    let report = Report::new(format!("{:.500}", text::one_line(last.trim_start_matches("fatal: "))));
    if log.contains("terminal prompts disabled") {
        report.or_hint(
            "ADD has none of your logins; for a private repository, use `RUN --mount=type=ssh git clone`",
        )
    } else {
        report
    }
}
