//! When a service starts, how it is watched, and how it ends.

use std::time::Duration;

use lbox_compose::model::{self, Service};
use nix::sys::signal::Signal;

use crate::error::Error;
use crate::{Condition, Dependency, HealthCheck, ImageFacts, Member, Restart};

const STOP_GRACE: Duration = Duration::from_secs(10);
/// The real-time signals, as glibc and Docker number them.
const REAL_TIME: (i32, i32) = (34, 64);

pub(super) fn member(
    service: &Service,
    image: &ImageFacts,
    station: usize,
    running: &[&Service],
) -> Result<Member, Error> {
    let runs = |name: &String| running.iter().any(|other| other.name == *name);
    let depends_on = service.depends_on.iter().filter(|(name, _)| runs(name)).map(|(name, on)| Dependency {
        service: name.clone(),
        condition: match on.condition {
            model::Condition::Started => Condition::Started,
            model::Condition::Healthy => Condition::Healthy,
            model::Condition::Completed => Condition::Completed,
        },
        required: on.required,
    });
    let stop_signal = service.stop_signal.iter().chain([&image.stop_signal]).find(|name| !name.is_empty());
    Ok(Member {
        name: service.name.clone(),
        station,
        depends_on: depends_on.collect(),
        health_check: health_check(service, image)?,
        restart: match service.restart {
            model::Restart::No => Restart::Never,
            model::Restart::OnFailure { limit } => Restart::OnFailure { limit: limit.filter(|n| *n > 0) },
            model::Restart::Always | model::Restart::UnlessStopped => Restart::Always,
        },
        stop_signal: stop_signal.map_or(Ok(Signal::SIGTERM as i32), |name| signal(name))?,
        stop_grace: service.stop_grace_period.unwrap_or(STOP_GRACE),
        tty: service.tty,
        stdin_open: service.stdin_open,
    })
}

/// As under Docker, each setting is the service's, or else the image's, and zero means not set.
fn health_check(service: &Service, image: &ImageFacts) -> Result<Option<HealthCheck>, Error> {
    let own = service.healthcheck.clone().unwrap_or_default();
    let image = image.health_check.clone().unwrap_or_default();
    let test = own.test.filter(|test| !test.is_empty()).unwrap_or(image.test);
    let argv = match test.split_first().map(|(kind, words)| (kind.as_str(), words)) {
        None | Some(("NONE", _)) => return Ok(None),
        Some(("CMD", words @ [_, ..])) => words.to_vec(),
        Some(("CMD-SHELL", words @ [_, ..])) => [&["/bin/sh".into(), "-c".into()], words].concat(),
        Some(_) => {
            return Err(Error::invalid("health check", &test.join(" "), "CMD or CMD-SHELL, then a command"));
        }
    };
    let time = |own: Option<Duration>, image, usual| {
        own.into_iter().chain([image]).find(|time| !time.is_zero()).unwrap_or(Duration::from_secs(usual))
    };
    Ok(Some(HealthCheck {
        argv,
        interval: time(own.interval, image.interval, 30),
        timeout: time(own.timeout, image.timeout, 30),
        start_period: time(own.start_period, image.start_period, 0),
        start_interval: time(own.start_interval, image.start_interval, 5),
        retries: own.retries.into_iter().chain([image.retries]).find(|count| *count > 0).unwrap_or(3),
    }))
}

/// `15`, `TERM`, `SIGTERM` or `SIGRTMIN+3`.
fn signal(text: &str) -> Result<i32, Error> {
    let (upper, (first, last)) = (text.to_ascii_uppercase(), REAL_TIME);
    let name = upper.strip_prefix("SIG").unwrap_or(&upper);
    let offset = |rest: &str| if rest.is_empty() { Some(0) } else { rest.parse::<i8>().ok().map(i32::from) };
    let number = match (name.strip_prefix("RTMIN"), name.strip_prefix("RTMAX")) {
        (Some(rest), _) => offset(rest).map(|offset| first + offset),
        (_, Some(rest)) => offset(rest).map(|offset| last + offset),
        _ => name.parse().ok().or_else(|| format!("SIG{name}").parse::<Signal>().ok().map(|it| it as i32)),
    };
    let number = number.filter(|number| (1..=last).contains(number));
    number.ok_or_else(|| Error::invalid("stop signal", text, "a name from signal(7), such as SIGTERM"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_by_name_and_number() {
        for (text, number) in [("SIGINT", 2), ("quit", 3), ("9", 9), ("SIGRTMIN+3", 37), ("RTMAX", 64)] {
            assert_eq!(signal(text).unwrap(), number);
        }
        for text in ["0", "65", "SIG", "SIGNOPE", "RTMIN+99", "RTMAX+1"] {
            assert!(signal(text).is_err(), "{text}");
        }
    }
}
