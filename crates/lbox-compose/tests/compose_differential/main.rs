//! Holds what lbox reads against `docker compose config`.

#![allow(clippy::unwrap_used)]

mod compare;
mod project;
mod refusals;
mod render;
mod selection;

use std::path::{Path, PathBuf};

use project::Project;

/// `LBOX_COMPOSE_CASES` names a folder of other projects to try.
fn cases() -> PathBuf {
    let own = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/compose");
    std::env::var_os("LBOX_COMPOSE_CASES").map_or_else(own, Into::into).canonicalize().unwrap()
}

fn differences(project: &Project) -> Vec<String> {
    match (project.load(), project.reference(&[])) {
        (Ok(model), Ok(reference)) => compare::differences(project, &model, reference),
        (Ok(_), Err(why)) => vec![format!("only Compose refuses it: {why}")],
        (Err(why), Ok(_)) => vec![format!("only lbox refuses it: {why}")],
        (Err(ours), Err(theirs)) => vec![format!("both refuse it: {ours}\n{theirs}")],
    }
}

#[test]
fn every_case_reads_as_in_compose() {
    let folders: Vec<_> = cases().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(folders.len() >= 25);
    let mut found = Vec::new();
    for folder in folders {
        let all = differences(&Project::at(&folder));
        found.extend(all.iter().map(|difference| format!("{}: {difference}", folder.display())));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn the_comparison_sees_a_changed_value_and_a_key_dropped_in_silence() {
    let project = Project::of("services: {app: {image: a, ports: ['1:2'], pid: host}}");
    assert_eq!(differences(&project), [""; 0]);

    let mut model = project.load().unwrap();
    let app = model.services.get_mut("app").unwrap();
    app.ports[0].target = 3;
    app.unhonoured.clear();
    assert_eq!(
        compare::differences(&project, &model, project.reference(&[]).unwrap()),
        [
            r#".services.app.pid: null here, "host" in Compose"#,
            ".services.app.ports.0.target: 3 here, 2 in Compose"
        ]
    );
}
