//! Which services run, and by which names.

use lbox_compose::Model;

use crate::project::Project;

const SERVICES: &str = "services:
  app: {image: a, links: ['db:sql'], depends_on: {trace: {condition: service_started, required: false}}}
  db: {image: a, container_name: pg, network_mode: '', networks: {default: {aliases: [store, db]}}}
  proxy: {image: a, network_mode: 'service:app'}
  seed: {image: a, profiles: [debug], depends_on: [app]}
  trace: {image: a, profiles: [debug]}
";

fn select(model: &Model, wanted: &[&str], profiles: &[&str]) -> Vec<String> {
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
    model.select(&owned(wanted), &owned(profiles)).unwrap().iter().map(|it| it.name.clone()).collect()
}

#[test]
fn dependencies_come_first_and_profiles_decide_as_in_compose() {
    let project = Project::of(SERVICES);
    let model = project.load().unwrap();
    assert_eq!(select(&model, &[], &[]), ["db", "app", "proxy"]);
    assert_eq!(select(&model, &[], &["debug"]), ["db", "trace", "app", "proxy", "seed"]);
    for wanted in ["app", "db", "proxy", "seed"] {
        let mut ours = select(&model, &[wanted], &[]);
        ours.sort();
        let theirs = project.reference(&[wanted]).unwrap();
        assert!(ours.iter().eq(theirs["services"].as_object().unwrap().keys()), "{ours:?} {theirs}");
    }
    assert_eq!(model.select(&["prox".into()], &[]).unwrap_err().hint.unwrap(), "did you mean `proxy`?");
}

#[test]
fn a_cycle_is_named() {
    let text = "services:
      a: {image: a, depends_on: [b]}
      b: {image: a, links: [c]}
      c: {image: a, volumes_from: [b]}";
    let report = Project::of(text).load().unwrap().select(&[], &[]).unwrap_err();
    assert_eq!(report.message, "services wait for each other: b -> c -> b");
}

#[test]
fn a_service_has_its_container_name_aliases_and_links_as_names() {
    let model = Project::of(SERVICES).load().unwrap();
    assert_eq!(model.names_on(&model.services["db"], "default"), ["db", "pg", "store", "sql"]);
    assert!(model.names_on(&model.services["proxy"], "default").is_empty());
}
