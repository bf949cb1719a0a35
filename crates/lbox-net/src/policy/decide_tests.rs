use proptest::prelude::*;

use super::tests::seeded;
use super::*;

fn rules(texts: &str) -> Vec<Rule> {
    texts.split_whitespace().map(|text| text.parse().unwrap()).collect()
}

#[test]
fn decisions() {
    use Verdict::{Allow, Ask, Deny};
    for (mode, allow, deny, destination, expected) in [
        (Mode::Allowlist, "", "", "a.test", Deny),
        (Mode::Ask, "", "", "a.test", Ask),
        (Mode::Ask, "", "", "10.0.0.1", Deny),
        (Mode::None, "a.test", "", "a.test", Deny),
        (Mode::Allowlist, "*.a.test:22", "", "X.A.test.:22", Allow),
        (Mode::Allowlist, "*.a.test:22", "", "x.a.test:23", Deny),
        (Mode::Open, "x.a.test", "*.a.test", "x.a.test", Deny),
        (Mode::Open, "", "203.0.113.0/24", "64:ff9b::203.0.113.1", Deny),
        (Mode::Open, "host:80", "[::1]:80", "host:80", Deny),
        (Mode::Open, "host:80", "0.0.0.0/0:80", "host:80", Deny),
        (Mode::Open, "host:80", "0.0.0.0/0:80", "[::1]:80", Deny),
        (Mode::Open, "host:80", "0.0.0.0/0:81 10.0.0.0/8", "host:80", Allow),
        (Mode::Open, "a.test:53", "", "a.test:53/udp", Deny),
        (Mode::Allowlist, "a.test:53/udp", "", "a.test:53/udp", Allow),
        (Mode::Allowlist, "a.test:53/udp", "", "a.test:53", Deny),
        (Mode::Open, "a.test:53/udp", "a.test", "a.test:53/udp", Deny),
        (Mode::Open, "", "a.test:53/udp", "a.test:53", Allow),
    ] {
        let policy = Policy { mode, allow: rules(allow), deny: rules(deny), ..Policy::default() };
        let told = policy.explain(&destination.parse().unwrap());
        assert_eq!(told.verdict, expected, "{policy:?} {destination}");
    }
}

#[test]
fn a_public_rule_grants_no_private_address() {
    let policy = Policy { mode: Mode::Allowlist, allow_public: rules("0.0.0.0/0"), ..Policy::default() };
    let verdict = |text: &str| policy.explain(&text.parse().unwrap()).verdict;
    assert_eq!((verdict("203.0.113.1"), verdict("10.0.0.1")), (Verdict::Allow, Verdict::Deny));
}

#[test]
fn a_denial_binds_what_lbox_fetches_for_a_project() {
    let policy = Policy { deny: rules("a.test 203.0.113.1"), ..Policy::default() };
    let fetches = |host, address: &str| policy.check_fetch(host, 443, &[address.parse().unwrap()]).is_ok();
    assert!(fetches("b.test", "203.0.113.2"));
    assert!(!fetches("a.test", "203.0.113.2") && !fetches("b.test", "203.0.113.1"));
}

fn any_rules() -> impl Strategy<Value = Vec<Rule>> {
    let rule = r"((\*\.)?([ab]\.)?test|203\.0\.113\.[01](/31)?)(:[12](/udp)?)?";
    prop::collection::vec(rule.prop_map(|text| text.parse().unwrap()), 0..4)
}

prop_compose! {
    fn any_policy()(
        mode in prop::sample::select(vec![Mode::Open, Mode::Ask, Mode::Allowlist, Mode::None]),
        allow in any_rules(),
        allow_public in any_rules(),
        deny in any_rules(),
    ) -> Policy {
        Policy { mode, allow, allow_public, deny, ..Policy::default() }
    }
}

fn any_destination() -> impl Strategy<Value = Destination> {
    r"(([ab]\.){0,2}test|203\.0\.113\.[0-2]):[1-3](/udp)?".prop_map(|text| text.parse().unwrap())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_denial_wins(mut policy in any_policy(), destination in any_destination()) {
        policy.allow.push(destination.rule());
        policy.deny.push(destination.rule());
        let told = policy.explain(&destination);
        prop_assert_eq!((told.verdict, told.rule), (Verdict::Deny, None));
    }

    #[test]
    fn more_denials_never_open_anything(policy in any_policy(), more in any_rules(), to in any_destination()) {
        let mut tighter = policy.clone();
        tighter.deny.extend(more);
        prop_assert!(tighter.explain(&to).verdict >= policy.explain(&to).verdict);
    }

    #[test]
    fn the_rule_that_is_offered_opens_it(mut policy in any_policy(), destination in any_destination()) {
        if let Some(rule) = policy.explain(&destination).rule {
            policy.allow_public.push(rule.to_string().parse().unwrap());
            prop_assert_eq!(policy.explain(&destination).verdict, Verdict::Allow);
        }
    }

    #[test]
    fn a_name_is_looked_up_only_if_some_port_of_it_is_allowed(policy in any_policy(), name in r"([ab]\.){0,2}test") {
        let is_allowed = |port| policy.explain(&format!("{name}:{port}").parse().unwrap()).verdict == Verdict::Allow;
        let expected = ["1", "2", "3", "1/udp", "2/udp"].into_iter().any(is_allowed);
        prop_assert_eq!(policy.may_look_up(&name.parse().unwrap()), expected);
    }
}
