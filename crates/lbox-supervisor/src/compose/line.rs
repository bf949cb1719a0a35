//! The supervisor's line to the init of one service. Nothing on it ever waits, and nothing is believed.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use lbox_base::{Channel, Context, Result, text};
use lbox_plan::{Env, MainCommand, Member};
use lbox_runtime::container::Init;
use lbox_runtime::init::{Cue, Duties, MAX_CHECK_OUTPUT, News, Process, Request};

/// What a service's command and health check run as.
#[derive(Debug)]
pub(super) struct Role<'a> {
    pub member: &'a Member,
    pub command: Option<&'a MainCommand>,
    pub user: &'a str,
    pub env: &'a Env,
    pub is_sibling: bool,
}

#[derive(Debug)]
pub(super) struct Line(Channel);

impl Line {
    /// Call it before anything of an image has run: only then may the supervisor wait for an init.
    pub fn open(init: &Init, role: &Role<'_>) -> Result<Self> {
        let mut env = role.env.clone();
        if role.member.tty {
            env.entry("TERM".into()).or_insert_with(|| "xterm".into());
        }
        let process = |argv: &[String]| Process {
            argv: argv.iter().map(Into::into).collect(),
            env: env.clone(),
            user: role.user.into(),
            directory: role.command.map_or("/", |command| &command.working_dir).into(),
        };
        let duties = Duties {
            command: role.command.map(|command| process(&command.argv)),
            check: role.member.health_check.as_ref().map(|check| process(&check.argv)),
            is_whole_container: role.is_sibling,
            tty: role.member.tty,
            stdin_open: role.member.stdin_open,
        };
        let channel = init.session()?;
        let open = || {
            channel.set_timeout(Some(Duration::from_secs(10)))?;
            channel.send(&Request::Keep(duties))?;
            channel.never_wait()?;
            init.never_wait()
        };
        open().with_context(|| format!("the init of the service {} does not answer", role.member.name))?;
        Ok(Self(channel))
    }

    /// Tells whether the line still works.
    pub fn cue(&self, cue: Cue) -> bool {
        self.0.send(&cue).is_ok()
    }

    /// Call it when the line is readable. An init sends each message in one piece, so `None` means that
    /// it has gone or is not lbox's any more.
    pub fn news(&self) -> Option<News> {
        let tame =
            |said: String| text::one_line(&said.trim().chars().take(MAX_CHECK_OUTPUT).collect::<String>());
        Some(match self.0.receive().ok()? {
            News::NotStarted(why) => News::NotStarted(tame(why)),
            News::Checked { number, passed, output } => {
                News::Checked { number, passed, output: tame(output) }
            }
            other => other,
        })
    }
}

impl AsFd for Line {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> (Line, Channel) {
        let (ours, theirs) = Channel::pair().unwrap();
        ours.never_wait().unwrap();
        (Line(ours), theirs)
    }

    #[test]
    fn an_init_that_stalls_holds_nothing_up() {
        let (line, init) = pair();
        rustix::io::write(&init, &[9, 0, 0, 0, b'"']).unwrap();
        assert_eq!(line.news(), None);
        assert!(!(0..1_000_000).all(|_| line.cue(Cue::Start)));
    }

    #[test]
    fn what_an_init_says_is_short_and_plain() {
        let (line, init) = pair();
        init.send(&News::NotStarted(format!("\x1b[2J{}", "x".repeat(50_000)))).unwrap();
        let expected = format!(r"\u{{1b}}[2J{}", "x".repeat(MAX_CHECK_OUTPUT - 4));
        assert_eq!(line.news(), Some(News::NotStarted(expected)));
    }
}
