//! `ADD` of URLs and git repositories.

use std::fs;

use super::site::{MODIFIED, SITE, Site};
use super::{build, in_result, on_busybox};
use crate::rig::{BUSYBOX, NEIGHBOUR_ADDRESS, PUBLIC_ADDRESS, Project, TlsRegistry, World, json};

const HELLO: &str = "sha256:5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03";

/// Replaces the Dockerfile. `@` stands for the site's URL.
fn with<'a>(project: &'a Project<'a>, instructions: &str) -> &'a Project<'a> {
    let instructions = instructions.replace("@/", &format!("http://{SITE}/"));
    project.write("Dockerfile", format!("FROM {BUSYBOX}\n{instructions}\n"));
    project
}

#[test]
fn a_download_has_its_urls_name_its_servers_time_and_a_private_mode() {
    let world = World::new();
    let site = Site::start(&world);
    site.put("a b", "first\n");
    let project = on_busybox(&world, "app", "");
    with(
        &project,
        &format!(
            "ADD @/a%20b?c=d @/to/@/hello.txt @/archive.tar /in/\nADD --unpack=true @/archive.tar /out/\nADD --checksum={HELLO} @/hello.txt /checked"
        ),
    );
    let listed =
        in_result(&project, "cd /in; stat -c '%n %a %u:%g %Y' *; cat 'a b' hello.txt /checked /out/top/file");
    let files = ["a b", "archive.tar", "hello.txt"].map(|name| format!("{name} 600 0:0 {MODIFIED}\n"));
    assert_eq!(listed, files.concat() + "first\nhello\nhello\npacked\n");

    site.put("a b", "second\n");
    build(&project).ok();
    assert_eq!(in_result(&project, "cat '/in/a b'"), "second\n");
}

#[test]
fn a_repository_comes_by_branch_tag_commit_or_folder() {
    let world = World::new();
    let site = Site::start(&world);
    let first = site.git("rev-parse v1^{commit}");
    let project = on_busybox(&world, "app", "");
    with(
        &project,
        &format!(
            "ADD @/project.git /default\nADD @/project.git#topic /branch\nADD @/project.git#{first} /commit\n\
             ADD --keep-git-dir --checksum={first:.8} http://name:hunter2@{SITE}/project.git#v1 /tag\n\
             ADD @/project.git#:docs /folder\nADD @/project.git#nested /nested"
        ),
    );
    let script = "cat /default/version /branch/version /commit/version /tag/version /nested/library/version
                  ls -A /folder; find /default /nested -name .git; grep -r hunter2 /tag
                  stat -c '%a %u:%g' /default/run.sh /default/version; readlink /default/outside
                  cat /tag/.git/HEAD; ls /tag/.git/refs/tags";
    let expected = format!("two\ntopic\none\none\nlibrary\nguide\n755 0:0\n644 0:0\n/etc\n{first}\nv1\n");
    assert_eq!(in_result(&project, script), expected);

    with(&project, "ADD @/project.git /default");
    build(&project).ok();
    site.git("merge --quiet topic");
    build(&project).ok();
    assert_eq!(in_result(&project, "cat /default/version"), "topic\n");
}

#[test]
fn a_source_that_cannot_be_had_says_why() {
    let world = World::new();
    let _site = Site::start(&world);
    let project = on_busybox(&world, "app", "");
    for (source, cause) in [
        ("@/absent", "404 Not Found"),
        (&format!("--checksum={HELLO} @/archive.tar"), "but --checksum says sha256:5891"),
        ("@/to/file:///etc/passwd", "invalid URL"),
        ("@/project.git#absent", "no branch, tag or commit named absent"),
        ("@/project.git#--help", "cannot name a branch"),
        ("--checksum=0000000 @/project.git#v1", "but --checksum says 0000000"),
        ("@/project.git#main:outside", "no folder \"outside\""),
        ("@/project.git#main:../..", "no folder"),
        (&format!("git@{SITE}:project.git"), "https://"),
    ] {
        build(with(&project, &format!("ADD {source} /x"))).fails().says("Dockerfile:2").says(cause);
    }
}

#[test]
fn an_error_shows_no_secret_of_a_url() {
    let world = World::new();
    let _site = Site::start(&world);
    let project = on_busybox(&world, "app", "");
    for path in ["absent?token=$KEY", "absent.git", "to/file:///x?token=$KEY"] {
        with(&project, &format!("ENV KEY=hunter2\n\n\n\nADD http://me:$KEY@{SITE}/{path} /x"));
        let failed = build(&project).fails();
        assert!(
            failed.stderr.contains("cannot fetch") && !failed.stderr.contains("hunter2"),
            "{}",
            failed.stderr
        );
    }
}

#[test]
fn add_reaches_only_what_a_box_could() {
    let world = World::new();
    let site = Site::start(&world);
    let neighbour = world.on_internet(|| site.serve_also((NEIGHBOUR_ADDRESS, 8000)));
    let on_host = site.serve_also(("127.0.0.1", 8000));
    let project = on_busybox(&world, "app", "");
    let there = format!("http://{NEIGHBOUR_ADDRESS}:8000");
    let sources =
        [format!("{there}/hello.txt"), format!("@/to/{there}/hello.txt"), format!("{there}/project.git")];

    for source in &sources {
        build(with(&project, &format!("ADD {source} /x"))).fails().says("lbox net allow");
    }
    for name in ["hello.txt", "project.git"] {
        build(with(&project, &format!("ADD http://127.0.0.1:8000/{name} /x"))).fails().says("cannot fetch");
    }
    assert_eq!((neighbour.connections(), on_host.connections()), (0, 0));

    // The controls: the host's server answers the user, and the neighbour answers once it is granted.
    world.command("curl").arg("http://127.0.0.1:8000/hello.txt").ok().prints("hello");
    world.lbox(["net", "allow", "--global", &format!("{NEIGHBOUR_ADDRESS}:8000")]).ok();
    build(with(&project, &sources.map(|source| format!("ADD {source} /x/\n")).concat())).ok();
    assert!(neighbour.connections() >= 3);
}

#[test]
fn add_carries_none_of_the_users_logins_or_git_settings() {
    let world = World::new();
    let site = Site::start(&world);
    let home = world.folder("");
    home.write(".netrc", format!("machine {SITE} login me password hunter2\n"));
    home.write(".gitconfig", "[http]\nextraHeader = X-Token: hunter2\n");
    let project = on_busybox(&world, "app", "");
    let has_leaked = || {
        let requests = site.server.requests().concat();
        (requests.contains("Authorization"), requests.contains("hunter2"))
    };

    build(with(&project, "ADD @/private.txt /x")).fails().says("401");
    build(with(&project, "ADD @/private.git /x")).fails().says("none of your logins");
    assert_eq!(has_leaked(), (false, false));

    // The control: on the host, git sends both.
    world.command("git").args(["ls-remote", &format!("http://{SITE}/private.git")]).fails();
    assert_eq!(has_leaked(), (true, true));
}

#[test]
fn https_is_checked_against_the_hosts_cas() {
    let world = World::new();
    let server = TlsRegistry::start(&world, json!({}));
    world.dns.add(TlsRegistry::NAME, PUBLIC_ADDRESS);
    let project = on_busybox(&world, "app", "");
    let add = |path: &str| build(with(&project, &format!("ADD https://{}/{path} /x", TlsRegistry::NAME)));

    add("v2/").fails().says("is not trusted");
    add("v2/").env("SSL_CERT_FILE", &server.ca).ok();
    // It is no git server, which git can learn only once it trusts it.
    add("a.git").fails().says("certificate");
    add("a.git").env("SSL_CERT_FILE", &server.ca).fails().says("not found");

    fs::copy(&server.ca, "/etc/ssl/certs/ca-certificates.crt").unwrap();
    add("v2/").ok();
    add("a.git").fails().says("not found");
}
