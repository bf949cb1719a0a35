//! lbox and buildah build the same Dockerfiles, and must push the same files and settings.

mod builders;
mod departures;
mod snapshot;

use builders::{Builders, Case};
use departures::DEPARTURES;

use crate::rig::{BUSYBOX, World};

/// The cases are dealt out to this many tests, which run side by side.
const SHARES: usize = 2;

#[test]
fn one_half_of_the_dockerfiles_builds_as_with_buildah() {
    compare_share(0);
}

#[test]
fn the_other_half_builds_as_with_buildah() {
    compare_share(1);
}

fn compare_share(share: usize) {
    let cases = Case::all();
    assert!(cases.len() >= 30, "fixtures/dockerfiles has only {} Dockerfiles", cases.len());
    for departure in DEPARTURES {
        assert!(cases.iter().any(|case| case.name == departure.case), "there is no case {}", departure.case);
    }
    let world = World::new();
    let builders = Builders::new(&world);
    let mut faults = Vec::new();
    for case in cases.iter().skip(share).step_by(SHARES) {
        let found = compare(&builders, case).unwrap_or_else(|failure| vec![failure]);
        faults.extend(found.iter().map(|fault| format!("{}: {fault}", case.name)));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn compare(builders: &Builders<'_>, case: &Case) -> Result<Vec<String>, String> {
    let (mut theirs, ours) = (builders.buildah(case)?, builders.lbox(case)?);
    let mut faults = Vec::new();
    for departure in DEPARTURES.iter().filter(|departure| departure.case == case.name) {
        for (key, expected) in departure.expected {
            if theirs.get(key) == *expected {
                faults.push(format!("buildah now gets {key} right, so this is past: {}", departure.reason));
            }
            theirs.set(key, expected);
        }
    }
    let show = |key| format!("{key}\n    lbox     {}\n    expected {}", ours.get(key), theirs.get(key));
    faults.extend(ours.differences(&theirs).into_iter().map(show));
    Ok(faults)
}

#[test]
fn the_comparison_sees_each_kind_of_difference() {
    let case = |change: &str| Case {
        name: "control".into(),
        text: format!(
            "FROM {BUSYBOX}\nWORKDIR /t\nENV A=1\n\
             RUN touch content mode owner group gone one two same && ln -s a link\n{change}"
        ),
        ignore: None,
    };
    let world = World::new();
    let builders = Builders::new(&world);
    let theirs = builders.buildah(&case("")).unwrap();
    let changed = case(
        "RUN echo x > content && chmod u+s mode && chown 1 owner && chgrp 1 group && rm gone && touch new \
         && ln -f one two && ln -sf b link\nENV A=2\nUSER dev\nEXPOSE 80",
    );
    let ours = builders.lbox(&changed).unwrap();
    let files =
        ["content", "gone", "group", "link", "mode", "new", "owner", "two"].map(|name| format!("/t/{name}"));
    let expected = files.iter().map(String::as_str).chain(["Env.A", "ExposedPorts.80/tcp", "User"]);
    assert_eq!(ours.differences(&theirs), expected.collect());
}
