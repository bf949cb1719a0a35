//! Where buildah departs from Docker's reference, which lbox follows.
//!
//! No case has a stage named in mixed case or `--mount=type=secret,env=`, since buildah refuses both.

use super::snapshot::ABSENT;

/// Every `RUN` of buildah's leaves these empty folders, which no instruction made.
pub const MOUNT_POINTS: [&str; 3] = ["/dev", "/proc", "/sys"];

pub struct Departure {
    pub case: &'static str,
    pub reason: &'static str,
    /// Each path or setting that buildah gets wrong, and what it must be.
    pub expected: &'static [(&'static str, &'static str)],
}

pub const DEPARTURES: &[Departure] = &[
    Departure {
        case: "copy-exclude",
        reason: "--exclude matches paths below the source; buildah matches them from the top of the context",
        expected: &[("/some/empty", ABSENT), ("/some/top.md", ABSENT)],
    },
    Departure {
        case: "escape",
        reason: "with another escape character, a backslash is plain text; buildah still drops it in ENV",
        expected: &[("Env.WINDOWS", r#""c:\\dir\\""#)],
    },
    Departure {
        case: "expose-volume-signal",
        reason: "a range exposes each of its ports; buildah stores the range as if it were one",
        expected: &[
            ("ExposedPorts.7000-7002/tcp", ABSENT),
            ("ExposedPorts.7000/tcp", "{}"),
            ("ExposedPorts.7001/tcp", "{}"),
            ("ExposedPorts.7002/tcp", "{}"),
        ],
    },
    Departure {
        case: "modifiers-patterns",
        reason: "## removes the longest prefix that matches; buildah's * stops at a slash",
        expected: &[("Labels.b", r#""name.tar.gz""#)],
    },
    Departure {
        case: "shell",
        reason: "SHELL also bears on the shell form of CMD; buildah uses it for RUN alone",
        expected: &[("Cmd", r#"["/bin/env","VIA=shell","/bin/sh","-ec","echo hello"]"#)],
    },
];
