use super::patterns::covers;
use super::*;
use crate::testing::World;

#[test]
fn an_exception_counts_in_its_own_list_only() {
    let hidden = ["*.pem\n!public.pem\n!.env\n/keys/\n!keys/a".into(), ".env".into()];
    let patterns = Patterns::new(&hidden, &["ci".into()]).unwrap();
    for (path, mask) in [
        ("a/b.pem", Some(Mask::Hidden)),
        ("a/public.pem", None),
        ("a/.env", Some(Mask::Hidden)),
        ("keys/a", Some(Mask::Hidden)),
        ("a/keys/a", None),
        ("ci/run", Some(Mask::ReadOnly)),
        ("ci/a.pem", Some(Mask::Hidden)),
    ] {
        assert_eq!(patterns.within(path.as_ref(), false), mask, "{path}");
    }
    for faulty in ["[z-a]", "./.env", "../keys/"] {
        assert!(Patterns::new(&[faulty.into()], &[]).unwrap_err().message.contains(faulty));
    }
}

#[test]
fn only_a_stricter_list_covers_another() {
    for (new, old, expected) in [
        ("# Note\nb\r\na\nc", "a\nb", true),
        ("a*", "a*\n!ab", true),
        ("a*\n!ab\nc", "a*\n!ab", true),
        ("a", "a\nb", false),
        ("a*\n!ab", "a*", false),
        ("a*\n!ab", "!ab\na*", false),
        ("a*\n*b\n!ab", "a*\n!ab\n*b", false),
    ] {
        assert_eq!(covers(new, old), expected, "{new:?} after {old:?}");
    }
}

#[test]
fn a_kept_list_holds_until_it_is_replaced() {
    let world = World::new();
    let project = world.project(r#"{"image": "a", "customizations": {"lbox": {"readOnly": ["ci"]}}}"#);
    world.write("home/project/.lboxignore", ".env\n*.pem");
    let before = MaskLists::written(&project).unwrap();
    world.write("home/project/.lboxignore", "*.pem\n!a.pem");
    let now = MaskLists::written(&world.project(r#"{"image": "a"}"#)).unwrap();

    let expected = [
        ".env is no longer hidden",
        "!a.pem is a new exception to what is hidden",
        "ci is no longer read-only",
    ];
    assert_eq!(before.loosened_by(&now), expected);
    assert_eq!(before.loosened_by(&now.with(&before)), [""; 0]);
}

#[test]
fn the_longest_list_that_a_box_can_write_is_compared() {
    let list = "a\n".repeat(16_000) + &"!b\n".repeat(10_000);
    assert!(covers(&list, &list));
    assert!(!covers(&format!("{list}!c"), &list));
}
