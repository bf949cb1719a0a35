//! In this world a rule is public if it ends in `.org`.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::NetMode::{self, Allowlist, Ask, Open};

const PROFILE: &str = "home/project/.devcontainer/profiles/build.toml";

fn asking(network: Value) -> Value {
    json!({ "customizations": { "lbox": { "network": network } } })
}

fn grants(planned: &Planned) -> Vec<Grant> {
    planned.requests.iter().map(|request| request.grant.clone()).collect()
}

#[test]
fn the_stricter_mode_holds_until_the_looser_is_granted() {
    let modes = [Open, Ask, Allowlist, NetMode::None];
    for (own, asked) in modes.iter().flat_map(|own| modes.map(|asked| (*own, asked))) {
        let mut world = World::new();
        world.use_settings(&format!("network.mode = '{}'", own.name()));
        let project = world.with(asking(json!({ "mode": asked, "deny": ["a.org"] })));
        let planned = world.plan(&project);
        assert_eq!(
            (planned.plan.network.mode, planned.requests.len()),
            (own.max(asked), (asked < own).into())
        );
        assert_eq!(planned.plan.network.deny, ["a.org"]);
        world.trust(&project);
        assert_eq!(world.plan(&project).plan.network.mode, asked);
    }
}

#[test]
fn a_list_is_free_only_where_it_narrows_and_never_opens_what_is_private() {
    let mut world = World::new();
    let public = |rule: &str| Grant::PublicHost { rule: rule.into() };
    let private = |rule: &str| Grant::NetworkRule { rule: rule.into() };
    let locked = world.with(asking(json!({ "mode": "allowlist", "allow": ["a.org", "db.lan"] })));
    let image = labelled(&asking(json!({ "mode": "open", "allow": ["a.org", "b.org"] })));

    let planned = world.plan_on(&locked, &image);
    assert_eq!(grants(&planned), [private("db.lan"), public("b.org")]);
    let network = planned.plan.network;
    assert_eq!(
        (network.mode, network.allow, network.allow_public),
        (Allowlist, vec![], vec!["a.org".into()])
    );
    assert_eq!(grants(&world.plan(&world.with(asking(json!({ "allow": ["a.org"] }))))), [private("a.org")]);

    world.use_settings("network.mode = 'ask'");
    let planned = world.plan(&locked);
    assert_eq!(grants(&planned), [public("a.org"), private("db.lan")]);
    assert_eq!(planned.plan.network.allow_public, [""; 0]);
    world.trust(&locked);
    let network = world.plan(&locked).plan.network;
    assert_eq!((network.allow, network.allow_public), (vec!["db.lan".into()], vec!["a.org".into()]));
}

#[test]
fn each_way_to_loosen_a_lock_is_named_and_tightening_is_not() {
    let world = World::new();
    let limits = |network| world.survey(&world.with(asking(network))).limits;
    let strict = limits(json!({ "mode": "allowlist", "allow": ["a.org"], "deny": ["x.org"] }));
    let loose = limits(json!({ "mode": "ask", "allow": ["a.org", "b.org"] }));
    assert_eq!(
        strict.loosened_by(&loose),
        [
            "the network mode goes from allowlist to ask",
            "x.org is no longer denied",
            "b.org becomes reachable"
        ]
    );
    assert_eq!(loose.loosened_by(&strict), [""; 0]);
    assert_eq!(limits(json!({})).loosened_by(&strict), [""; 0]);
}

#[test]
fn the_entries_of_a_label_share_one_limit() {
    let world = World::new();
    let entry = asking(json!({ "deny": (0..600).map(|n| format!("h{n}.org")).collect::<Vec<_>>() }));
    let project = world.with(json!({}));
    assert_eq!(world.plan_on(&project, &labelled(&json!([entry]))).plan.network.deny.len(), 600);
    let refused = plan(&project, Some(&labelled(&json!([entry, entry]))), &world.host, &world.decisions());
    assert!(refused.unwrap_err().message.contains("more than 1000 network rules"));
}

#[test]
fn a_profile_that_cannot_be_read_opens_nothing() {
    let mut world = World::new();
    let project = world.with(asking(json!({ "profiles": ["build"] })));
    let refusal = |project: &Project| project.clone().with_profiles().unwrap_err().message;
    assert!(refusal(&project).ends_with("build.toml does not exist"));
    assert!(refusal(&world.with(asking(json!({ "profiles": ["../x"] })))).contains("invalid profile name"));
    for (text, words) in [
        ("deny = []", "missing key `version`"),
        ("version = 1\ndney = []", "build.toml:2: unknown key `dney`"),
        ("version = 2\nnovel = 1", "has format version 2"),
    ] {
        world.write(PROFILE, text);
        assert!(refusal(&project).contains(words), "{}", refusal(&project));
    }
    fs::remove_file(world.path(PROFILE)).unwrap();
    symlink(world.write("outside.toml", "version = 1"), world.path(PROFILE)).unwrap();
    assert!(refusal(&project).contains("which the box could have made"));

    let planned = world.plan_on(&world.with(json!({})), &labelled(&asking(json!({ "profiles": ["build"] }))));
    assert!(planned.plan.network.mode == NetMode::None && planned.says("names the profile build"));

    world.use_settings("network.profiles = ['mine']");
    assert!(
        world.try_plan(&world.with(json!({}))).unwrap_err().message.ends_with("mine.toml does not exist")
    );
}
