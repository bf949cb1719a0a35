//! Ports that are forwarded as they open, `lbox ports`, and pages that a box wants opened.

mod browser;
mod watching;

use std::net::TcpStream;

use serde_json::Value;

use crate::rig::*;

const PAGE: &str = "from the box\n";

/// A running busybox with these additions to its configuration, and a page to serve.
fn running<'a>(world: &'a World, name: &str, mut configuration: Value) -> Project<'a> {
    configuration["image"] = json!(BUSYBOX);
    configuration["remoteUser"] = json!("dev");
    let project = world.project(name, configuration);
    project.write("index.html", PAGE);
    project.lbox(["up"]).ok();
    project
}

/// Starts servers that outlive the command. Each listens by the time that it returns.
fn serve(project: &Project, places: &[&str]) {
    places.iter().for_each(|place| drop(project.sh(&format!("httpd -p {place}")).ok()));
}

fn is_open(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

/// Runs no lbox command, since one would make the gateway look.
#[track_caller]
fn await_page(port: u16) {
    wait_until("the port on the host", || is_open(port));
    assert_eq!(curl(&format!("http://localhost:{port}/"), &[]).body, PAGE);
}

/// What `lbox ports --json` says of a port of the box.
#[track_caller]
fn listed(project: &Project, port: u16) -> Value {
    let all = project.lbox(["ports", "--json"]).ok().json();
    let found = all.as_array().unwrap().iter().find(|it| it["port"] == port);
    found.unwrap_or_else(|| panic!("no port {port} in {all:#}")).clone()
}

#[track_caller]
fn assert_closed(project: &Project, port: u16, why: &str) {
    let entry = listed(project, port);
    assert!(entry["address"].is_null() && entry["note"].as_str().unwrap().contains(why), "{entry}");
}
