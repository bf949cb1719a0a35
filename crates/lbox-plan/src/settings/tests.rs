use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::testing::World;

const FULL: &str = r#"version = 1
mounts = ["~/.aws:~/.aws:ro"]
extensions = ["a.one"]
keep_home = ["~/.history"]
env = { A = "global", B = "global" }
dotfiles = { repository = "someone/dotfiles" }
features = { "example.com/feature:1" = { version = "2" } }

[network]
mode = "none"
allow = ["host:5432"]
hosts = { "db.test" = "127.0.0.1" }

[editor]
path = "~/editor"

[registries]
anything = true

[projects."~/project/"]
extensions = ["a.two"]
env.B = "project"
network = { mode = "open", allow = ["example.com"] }
"#;

fn editor<'a>(world: &'a World, project: Option<&'a Path>) -> NetworkEditor<'a> {
    NetworkEditor { dirs: &world.host.dirs, home: &world.host.home, project }
}

fn allow(world: &World, project: Option<&Path>, rule: &str) -> bool {
    editor(world, project).add(NetList::Allow, rule).unwrap()
}

fn disallow(world: &World, project: Option<&Path>, rule: &str) -> bool {
    editor(world, project).remove(NetList::Allow, rule).unwrap()
}

#[test]
fn a_project_is_laid_over_the_global_settings() {
    let world = World::new();
    assert_eq!(world.settings(Some(&world.folder)), Ok(Settings::default()));

    for text in [FULL.into(), format!("\u{feff}{}", FULL.replace('\n', "\r\n"))] {
        world.write_settings(&text);
        let ours = world.settings(Some(&world.folder)).unwrap();
        assert_eq!(ours.extensions, ["a.one", "a.two"]);
        assert_eq!([&ours.env["A"], &ours.env["B"]], ["global", "project"]);
        assert_eq!(ours.network.mode, Some(NetMode::Open));
        assert_eq!(ours.network.allow, ["host:5432", "example.com"]);
        assert_eq!(ours.keep_home, [".history"]);
        assert_eq!(ours.editor.path, Some(world.path("home/editor")));
        assert_eq!(ours.dotfiles.unwrap().repository, "https://github.com/someone/dotfiles.git");
        assert!(ours.registries.contains_key("anything"));

        let other = world.settings(Some(&world.path("home/other"))).unwrap();
        assert_eq!((other.network.mode, other.env["B"].as_str()), (Some(NetMode::None), "global"));
    }
}

#[test]
fn a_box_cannot_link_its_way_into_another_projects_settings() {
    let world = World::new();
    symlink(&world.folder, world.path("home/alias")).unwrap();
    symlink(&world.folder, world.folder.join("nested")).unwrap();
    world.write_settings("[projects]\n'~/alias'.env.OURS = '1'\n'~/project/nested'.env.THEIRS = '1'");
    assert_eq!(world.settings(Some(&world.folder)).unwrap().env.keys().collect::<Vec<_>>(), ["OURS"]);
}

#[test]
fn mistakes_show_file_line_and_snippet() {
    let world = World::new();
    for (line, cause) in [
        ("mount = []", "unknown key `mount`"),
        ("network.alow = []", "unknown key `alow`"),
        ("network.mode = 'off'", "unknown value `off`"),
        ("network.hosts.db = 'nowhere'", "IP address"),
        ("extensions = 'a.b'", "expected a sequence"),
        ("keep_home = ['../up']", "below the home"),
        ("mounts = ['/a:/proc']", "mount target"),
        ("mounts = ['${localEnv:A}:/a']", "to use variables"),
        ("editor.path = 'relative'", "must start with /"),
        ("[projects.relative]", "must start with /"),
        ("projects.'/a'.registries = {}", "cannot be set for one project"),
        ("env = {", "table"),
    ] {
        world.write_settings(&format!("# First\r\n{line}"));
        let message = world.settings(None).unwrap_err().message;
        assert!(message.contains("config.toml:2:") && message.contains(cause), "{message}");
        assert!(message.contains(&format!("| {line}\n")), "{message}");
    }
}

#[test]
fn a_newer_file_is_refused_by_its_version_and_not_by_its_keys() {
    let world = World::new();
    world.write_settings("version = 2\nnovel = true");
    assert!(world.settings(None).unwrap_err().message.contains("has format version 2"));
}

#[test]
fn a_rule_comes_and_goes_and_leaves_comments_and_links_alone() {
    let world = World::new();
    let before = "# Mine\n[network]\nallow = [\n  \"a\", # First\n  # Second\n  \"b\", # Why\n]\n";
    let real = world.write("home/dotfiles/lbox.toml", before);
    fs::create_dir_all(&world.host.dirs.config).unwrap();
    symlink(&real, file(&world.host.dirs)).unwrap();

    assert!(allow(&world, None, "c") && !allow(&world, None, "c"));
    assert_eq!(fs::read_to_string(&real).unwrap(), before.replace("Why\n", "Why\n  \"c\",\n"));
    assert!(disallow(&world, None, "c") && !disallow(&world, None, "c"));
    assert_eq!(fs::read_to_string(&real).unwrap(), before);
    assert!(disallow(&world, None, "a"));
    assert_eq!(fs::read_to_string(&real).unwrap(), before.replace("  \"a\", # First\n", ""));
}

#[test]
fn a_projects_rule_lands_in_its_own_table_however_that_is_written() {
    for text in [
        "",
        "\u{feff}[network]\r\nallow = []\r\n",
        "[projects.\"~/project\"]\nextensions = []\n",
        "projects.\"~/project\".env.A = 'b'\n",
        "projects = { \"~/project\" = { extensions = [] } }\n",
    ] {
        let world = World::new();
        world.write_settings(text);
        let ours = Some(world.folder.as_path());
        assert!(allow(&world, ours, "a\"b") && allow(&world, ours, "c"));
        assert_eq!(world.settings(ours).unwrap().network.allow, ["a\"b", "c"], "{text}");
        assert_eq!(world.settings(None).unwrap().network.allow, [""; 0]);
        assert!(disallow(&world, ours, "a\"b"));
        assert_eq!(world.settings(ours).unwrap().network.allow, ["c"]);
    }
}

#[test]
fn a_mode_is_replaced_in_place() {
    let world = World::new();
    let path = world.write_settings("[network]\nmode = \"open\" # Why\n");
    let set = |project| editor(&world, project).set_mode(NetMode::Ask).unwrap();
    assert!(set(None) && !set(None));
    assert_eq!(fs::read_to_string(path).unwrap(), "[network]\nmode = \"ask\" # Why\n");
    assert!(set(Some(&world.folder)));
}

#[test]
fn concurrent_rules_are_all_kept_and_a_broken_file_is_not_touched() {
    let world = &World::new();
    std::thread::scope(|scope| {
        for number in 0..8 {
            scope.spawn(move || allow(world, None, &format!("host:{number}")));
        }
    });
    assert_eq!(world.settings(None).unwrap().network.allow.len(), 8);

    let path = world.write_settings("network = 1");
    assert!(editor(world, None).add(NetList::Allow, "a").is_err());
    assert_eq!(fs::read_to_string(path).unwrap(), "network = 1");
}
