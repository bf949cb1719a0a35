//! The steps of stopping one service.

use std::time::{Duration, Instant};

use lbox_runtime::init::{Cue, STOP_GRACE};
use nix::libc::SIGKILL;

use super::service::Service;
use super::{Action, after};

/// How long a container may take to end once its command has.
pub(super) const END_LIMIT: Duration = STOP_GRACE.saturating_add(Duration::from_secs(1));

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Stop {
    NotBegun,
    Signalled { until: Instant },
    Ending { until: Instant },
    Done,
}

impl Stop {
    pub fn deadline(self) -> Option<Instant> {
        match self {
            Self::Signalled { until } | Self::Ending { until } => Some(until),
            Self::NotBegun | Self::Done => None,
        }
    }

    /// Call it only once all that depends on `service` is done.
    pub fn next(self, service: &mut Service, now: Instant) -> Self {
        match self {
            Self::NotBegun if service.is_live() => {
                service.actions.push(Action::Cue(Cue::Signal(service.member.stop_signal)));
                Self::Signalled { until: after(now, service.member.stop_grace) }
            }
            Self::Signalled { until } if service.is_live() && now < until => self,
            Self::NotBegun | Self::Signalled { .. } => {
                if service.is_live() {
                    let grace = humantime::format_duration(service.member.stop_grace);
                    service.note(format!("did not stop within {grace}, and is killed"));
                    service.actions.push(Action::Cue(Cue::Signal(SIGKILL)));
                }
                service.actions.push(Action::End);
                Self::Ending { until: now + END_LIMIT }
            }
            Self::Ending { until } if now < until => self,
            Self::Ending { .. } | Self::Done => Self::Done,
        }
    }
}
