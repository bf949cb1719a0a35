//! What leaves a box: rules, prompts, secrets and the record.

mod ask;
mod audit;
mod intercept;
mod learn;
mod policy;
mod rules;
mod secrets;
mod status;
mod udp;

use crate::rig::*;

const GREETING: &str = "greetings\n";

/// A running BusyBox box in this network mode.
#[track_caller]
fn running<'a>(world: &'a World, name: &str, mode: &str) -> Project<'a> {
    let project = world.project(name, json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up", "--net", mode]).ok();
    project
}

/// One web server on the world's internet, which all of `names` lead to.
fn sites(world: &World, names: &[&str]) -> Server {
    for name in names {
        world.dns.add(name, PUBLIC_ADDRESS);
    }
    world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), GREETING))
}

fn fetch(project: &Project, place: &str) -> Run {
    project.lbox(["exec", "--", "wget", "-qO-", &format!("http://{place}/")])
}

#[track_caller]
fn assert_open(project: &Project, place: &str) {
    assert_eq!(fetch(project, place).ok().stdout, GREETING);
}

#[track_caller]
fn assert_closed(project: &Project, place: &str) -> Output {
    fetch(project, place).fails().says("403").says(&format!("refused {place}"))
}
