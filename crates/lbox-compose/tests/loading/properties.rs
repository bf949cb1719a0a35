use std::path::Path;

use lbox_compose::parse_env;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::Host;

const PIECES: &str = "services: {s: {|}}|\n|\r\n|  |- |: |, |[|]|{|}|&a |*a|<<: |!reset |\
                      !override |---\n|'|\"|\\|#|=|$|${|:-|:?|A|é|0|~|./|\
                      extends: |include: |volumes: |environment: |build: |compose.yml";

fn soup() -> impl Strategy<Value = String> {
    vec(select(PIECES.split('|').collect::<Vec<_>>()), 0..16).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_loads_or_is_refused_with_a_place(text in soup()) {
        let in_service = format!("services:\n  s:\n    {text}");
        for host in [Host::new(&text), Host::new(&in_service), Host::new("a: $A").with(".env", &text)] {
            if let Err(report) = host.load_all(&["compose.yml", "compose.yml"]) {
                prop_assert!(report.message.starts_with("/p/"), "{report}");
            }
        }
    }

    #[test]
    fn doubled_dollars_keep_any_text(text in soup()) {
        let file = json!({"a": text.replace('$', "$$")}).to_string();
        prop_assert_eq!(Host::new(&file).set("A", "a").load(), json!({"a": text}));
    }

    #[test]
    fn quotes_keep_any_text_in_an_env_file(text in soup()) {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('\r', r"\r");
        let entries = parse_env(Path::new(".env"), &format!("A=\"{escaped}\""), |_| None);
        prop_assert_eq!(entries, Ok(vec![("A".into(), Some(text))]));
    }

    #[test]
    fn lists_and_maps_of_variables_merge_alike(
        layers in vec((btree_map("[A-D]", "[a-c=]{0,3}", 0..4), any::<bool>()), 2..5),
    ) {
        let document = |(pairs, as_list): &(std::collections::BTreeMap<String, String>, bool)| {
            let list = pairs.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let environment = if *as_list { list } else { json!(pairs) };
            format!("---\n{}\n", json!({"services": {"s": {"environment": environment}}}))
        };
        let tree = Host::new(&layers.iter().map(document).collect::<String>()).load();
        let expected: serde_json::Value = layers.into_iter().flat_map(|(pairs, _)| pairs).collect();
        prop_assert_eq!(&tree["services"]["s"]["environment"], &expected);
    }
}
