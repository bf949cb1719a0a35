use lbox_compose::load_tree;
use serde_json::json;

use crate::{Host, assert_has};

fn host(template: &str) -> Host {
    Host::new(&format!("a: '{template}'")).set("SET", "s3cret").set("EMPTY", "").set("DOLLAR", "$SET")
}

#[test]
fn every_modifier() {
    for (template, expected) in [
        ("$SET/${SET}x $SETx.", "s3cret/s3cretx ."),
        ("${SET:-d} ${EMPTY:-d} ${UNSET:-d}", "s3cret d d"),
        ("${SET-d} ${EMPTY-d} ${UNSET-d}", "s3cret  d"),
        ("${SET:+r}|${EMPTY:+r}|${UNSET:+r}", "r||"),
        ("${SET+r}|${EMPTY+r}|${UNSET+r}", "r|r|"),
        ("${SET:?no}${EMPTY?no}", "s3cret"),
        ("${UNSET:-${EMPTY:-${SET}}}!", "s3cret!"),
        ("${SET:-${UNSET:?no}}", "s3cret"),
        ("${UNSET:-a:-b?c}", "a:-b?c"),
        (r#"${UNSET:-{"k": {}}} ${UNSET:-{}"#, r#"{"k": {}} {"#),
        ("$$SET $${SET} $$$SET", "$SET ${SET} $s3cret"),
        ("$ $1 $(date) $é $", "$ $1 $(date) $é $"),
        ("$DOLLAR", "$SET"),
    ] {
        assert_eq!(host(template).load()["a"], expected, "{template}");
    }
}

#[test]
fn errors_show_what_was_written_and_no_value() {
    let deep = format!("{}{}", "${U:-".repeat(99), "}".repeat(99));
    for (template, cause) in [
        ("$SET ${EMPTY:?give one like $SET}", "EMPTY needs a value: give one like $SET"),
        ("${UNSET?}", "UNSET needs a value\n"),
        ("$SET ${", "write `$$`"),
        ("${}", "write `$$`"),
        ("${1}", "write `$$`"),
        ("${SET/a/b}", "write `$$`"),
        ("${SET:}", "write `$$`"),
        ("${SETé}", "write `$$`"),
        (&deep, "nest more than"),
    ] {
        let error = host(template).error();
        assert_has(&error, "/p/compose.yml:1:4: ");
        assert_has(&error, cause);
        assert!(!error.contains("s3cret"), "{error}");
    }
}

#[test]
fn a_value_is_never_yaml_and_a_key_is_never_filled_in() {
    let tree = Host::new("$A: $A").set("A", "x\nprivileged: true").load();
    assert_eq!(tree, json!({"$A": "x\nprivileged: true"}));
}

#[test]
fn the_host_wins_over_dotenv_also_inside_it() {
    let host = Host::new("a: $A $B $C").with(".env", "A=file\nB=$A\nC=1\nC=2\nC").set("A", "host");
    assert_eq!(host.load()["a"], "host host 2");
}

#[test]
fn only_what_is_used_is_asked_for() {
    let host = Host::new("x-idle: $IDLE\n# $COMMENT\na: ${USED:-$DEFAULT} $$ESCAPED").with(".env", "OTHER=1");
    let host = host.set("USED", "1");
    host.load();
    assert_eq!(Vec::from_iter(host.asked.take()), ["/p/.env", "/p/compose.yml", "USED"]);
}

#[test]
fn a_variable_without_a_value_is_named_once() {
    let host = Host::new("a: ${B:-}\nb: $A\nc: $A");
    let (_, warnings) = load_tree(&["/p/compose.yml".into()], &host).expect("it loads");
    assert_eq!(warnings.len(), 1);
    assert_has(&warnings[0], "/p/compose.yml:2:4: A has no value");
}

#[test]
fn the_project_is_named_as_by_the_reference_cli() {
    let file = "My App/.devcontainer/compose.yml";
    let name = |host: &Host| host.load_all(&[file]).expect("it loads")["a"].clone();
    let host = |more| {
        Host::default().with(file, &format!("a: $COMPOSE_PROJECT_NAME\n{more}")).set("PWD", "/p/My App")
    };
    assert_eq!(name(&host("")), "myapp_devcontainer");
    let host = host("name: ${N:-written}");
    assert_eq!(name(&host), "written");
    let host = host.with("My App/.devcontainer/.env", "COMPOSE_PROJECT_NAME=beside");
    assert_eq!(name(&host), "beside");
    let host = host.with("My App/.env", "not for Compose\nCOMPOSE_PROJECT_NAME=\"Root\"\r\n");
    assert_eq!(name(&host), "root");
    assert_eq!(name(&host.set("COMPOSE_PROJECT_NAME", "host")), "host");
    assert_eq!(Host::new("a: $COMPOSE_PROJECT_NAME").load()["a"], "p");
}
