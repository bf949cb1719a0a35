//! `/etc/subuid` and `/etc/subgid`: the extra ids that a user may map.

use std::fs;
use std::process::Command;

use lbox_base::{Report, Result};

use super::map::{BOX_IDS, Extent, stored_id};
use crate::host::HostUser;

/// Where root's own ids start: above what `useradd` and systemd hand out, and below 2^31.
const ROOT_RANGE_START: u32 = 0x7100_0000;

#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    Uid,
    Gid,
}

#[derive(Debug, PartialEq)]
struct Range<'a> {
    owner: &'a str,
    start: u32,
    count: u32,
}

impl Kind {
    fn path(self) -> &'static str {
        match self {
            Self::Uid => "/etc/subuid",
            Self::Gid => "/etc/subgid",
        }
    }

    fn read(self) -> String {
        fs::read_to_string(self.path()).unwrap_or_default()
    }

    /// The lines of U0's map that give the user's subordinate ids to an image's.
    pub(super) fn extents(self, user: &HostUser) -> Result<Vec<Extent>> {
        let text = self.read();
        let uid = user.uid.to_string();
        let own = parse(&text).filter(|range| range.owner == user.name || range.owner == uid);
        fill(own).or_else(|| self.extents_from_directory(user)).ok_or_else(|| {
            let start = first_free(&(Self::Uid.read() + "\n" + &Self::Gid.read()));
            let range = format!("{start}-{}", start + u64::from(BOX_IDS) - 1);
            Report::new(format!("{} gives {} fewer than {BOX_IDS} subordinate ids", self.path(), user.name))
                .or_hint(format!(
                    "run `sudo usermod --add-subuids {range} --add-subgids {range} {}`",
                    user.name
                ))
        })
    }

    /// Ranges that are kept in a directory service. `getsubids` prints `0: name start count`.
    fn extents_from_directory(self, user: &HostUser) -> Option<Vec<Extent>> {
        let flag = matches!(self, Self::Gid).then_some("-g");
        let output = Command::new("getsubids").args(flag).arg(&user.name).output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        fill(text.lines().filter_map(|line| range(line.split_whitespace().skip(1))))
    }

    /// The first of the `BOX_IDS + 1` ids that lbox uses when root owns the workspace.
    pub(super) fn root_range_start(self) -> Result<u32> {
        let text = self.read();
        if let Some(own) =
            parse(&text).find(|range| range.owner == "lbox" && range.count > BOX_IDS && range.start > 0)
        {
            return Ok(own.start);
        }
        let overlaps = |range: &Range| {
            range.start <= ROOT_RANGE_START + BOX_IDS && range.end() > ROOT_RANGE_START.into()
        };
        match parse(&text).find(overlaps) {
            None => Ok(ROOT_RANGE_START),
            Some(taken) => {
                let message =
                    format!("{} gives {} the ids that lbox uses for root", self.path(), taken.owner);
                let line = format!("lbox:{}:{}", first_free(&text), BOX_IDS + 1);
                Err(Report::new(message).or_hint(format!("add the line `{line}` to that file")))
            }
        }
    }
}

impl Range<'_> {
    fn end(&self) -> u64 {
        u64::from(self.start) + u64::from(self.count)
    }
}

fn parse(text: &str) -> impl Iterator<Item = Range<'_>> {
    text.lines().filter_map(|line| range(line.trim().split(':')))
}

fn range<'a>(mut fields: impl Iterator<Item = &'a str>) -> Option<Range<'a>> {
    let (owner, start, count) = (fields.next()?, fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some(Range { owner, start, count }).filter(|range| range.count > 0 && range.end() <= u32::MAX.into())
}

/// Lays ranges end to end until every id of a box has a place.
fn fill<'a>(ranges: impl Iterator<Item = Range<'a>>) -> Option<Vec<Extent>> {
    let mut extents = Vec::new();
    let mut placed = 0;
    for range in ranges {
        let count = range.count.min(BOX_IDS - placed);
        extents.push([stored_id(placed), range.start, count]);
        placed += count;
        if placed == BOX_IDS {
            return Some(extents);
        }
    }
    None
}

fn first_free(text: &str) -> u64 {
    parse(text).map(|range| range.end()).fold(100_000, u64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_ranges_add_up() {
        let text = "a:100000:1000\n# note\na:x:1\na:300000:70000\n";
        assert_eq!(fill(parse(text)), Some(vec![[1, 100_000, 1000], [1001, 300_000, 64536]]));
        assert_eq!(fill(parse("a:100000:65535")), None);
        assert_eq!(first_free(text), 370_000);
    }
}
