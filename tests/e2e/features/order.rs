//! The order of installation.

use serde_json::Value;

use super::{config, id, installed, publish, reference_cli, write_local};
use crate::rig::{Project, World, json};

/// In the words that the Features leave in `/installed`.
fn order_of_the_reference(project: &Project<'_>) -> Vec<String> {
    let printed = reference_cli(project, "features resolve-dependencies").ok().stdout;
    let found: Value = serde_json::from_str(&printed[printed.find("{\n").unwrap()..]).unwrap();
    let word = |feature: &Value| {
        let name = feature["id"].as_str().unwrap().split('@').next().unwrap().rsplit('/').next().unwrap();
        format!("{name}{}", feature["options"]["mark"].as_str().unwrap_or_default())
    };
    found["installOrder"].as_array().unwrap().iter().map(word).collect()
}

#[test]
fn the_order_is_that_of_the_reference_cli() {
    let world = World::new();
    for name in ["z", "a1", "a_b", "a-b", "shared", "absent"] {
        publish(&world, name, json!({}));
    }
    for name in ["old", "new"] {
        publish(
            &world,
            name,
            json!({ "id": "old", "currentId": "new", "legacyIds": ["old"], "installsAfter": [id("z")] }),
        );
    }
    publish(&world, "b", json!({ "dependsOn": { id("shared"): { "mark": "Y" }, id("c"): {} } }));
    publish(&world, "c", json!({ "dependsOn": { id("shared"): { "mark": "x" }, id("a1:latest"): {} } }));
    publish(&world, "after", json!({ "installsAfter": [id("new"), id("absent")] }));
    let mut features = json!({ "./mine": {}, id("shared"): { "mark": "Y" } });
    for name in ["z", "after", "b", "old", "a1", "a_b", "a-b"] {
        features[id(name)] = json!({});
    }
    let project = world.folder("app");
    write_local(&project, "mine", json!({}), "echo mine >> /installed");

    let mut seen = Vec::new();
    for first in [json!([]), json!([id("after"), id("z"), id("b"), id("shared"), "./mine"])] {
        let mut config = config(features.clone());
        config["overrideFeatureInstallOrder"] = first;
        project.configure(config);
        let expected = order_of_the_reference(&project);
        assert_eq!(expected.len(), 11);
        project.lbox([if seen.is_empty() { "up" } else { "rebuild" }]).ok().says("is now called");
        assert_eq!(installed(&project), expected);
        seen.push(expected);
    }
    assert_ne!(seen[0], seen[1]);
}

#[test]
fn a_cycle_is_named_without_the_features_that_only_wait_for_it() {
    let world = World::new();
    publish(&world, "top", json!({ "dependsOn": { id("hen"): {} } }));
    publish(&world, "hen", json!({ "dependsOn": { id("egg"): {} } }));
    publish(&world, "egg", json!({ "installsAfter": [id("hen")] }));
    let project = world.project("app", config(json!({ id("top"): {} })));
    let cycle = format!("cycle: {} -> {} -> {}", id("hen"), id("egg"), id("hen"));
    project.lbox(["build"]).fails().says(&cycle);
    assert!(!project.has(super::LOCK));
}
