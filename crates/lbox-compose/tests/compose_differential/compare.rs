//! Every key in Compose's answer must be in the model, be named as without effect, or be listed here.

use std::collections::BTreeSet;

use lbox_compose::Model;
use serde_json::{Value, json};

use crate::project::Project;
use crate::render;

/// Keys that only describe. `*` is any key or item.
const PASSED_OVER: &str = "services.*.expose services.*.depends_on.*.restart services.*.ports.*.mode \
    services.*.ports.*.name services.*.ports.*.app_protocol services.*.volumes.*.consistency \
    services.*.volumes.*.bind.selinux volumes.*.driver_opts.o volumes.*.driver_opts.type secrets.*.name \
    configs.*.name";
const SECTIONS: [&str; 4] = ["networks", "volumes", "secrets", "configs"];

pub fn differences(project: &Project, model: &Model, mut theirs: Value) -> Vec<String> {
    let mut ours = render::model(project, model, theirs["name"].as_str().unwrap());
    for (name, service) in &model.services {
        spell_out(&mut theirs["services"][name]);
        for key in &service.unhonoured {
            let key = key.replace("volumes.", "volumes.*.").replace("networks.", "networks.*.");
            remove(&mut theirs["services"][name], &key);
            remove(&mut ours["services"][name], &key);
        }
    }
    let named = model.warnings.iter().filter_map(|warning| warning.strip_prefix("lbox does not honour "));
    for key in named.flat_map(|keys| keys.split(", ")).chain(PASSED_OVER.split(' ')) {
        remove(&mut theirs, key.trim_matches('`'));
    }
    for section in SECTIONS {
        for definition in children(&mut theirs[section]) {
            if matches!(definition["driver"].as_str(), Some("local" | "bridge")) {
                remove(definition, "driver");
            }
        }
        // Compose leaves out what no service uses.
        ours[section].as_object_mut().unwrap().retain(|name, _| theirs[section].get(name).is_some());
    }
    let mut found = Vec::new();
    walk("", &ours, &theirs, &mut found);
    found
}

/// Gives one spelling to what Compose's answer has several for.
fn spell_out(service: &mut Value) {
    if service["restart"] == "no" {
        remove(service, "restart");
    }
    if service["healthcheck"]["disable"] == true {
        service["healthcheck"]["test"] = json!(["NONE"]);
        remove(service, "healthcheck.disable");
    }
    for network in children(&mut service["networks"]) {
        network["attached"] = json!(true);
    }
    for limit in children(&mut service["ulimits"]).into_iter().filter(|limit| limit.is_number()) {
        *limit = json!({"soft": limit, "hard": limit});
    }
    gather_limits(service);
    for port in children(&mut service["ports"]) {
        let first = port["published"].as_str().and_then(|range| range.split('-').next());
        port["published"] = json!(first.filter(|port| *port != "0"));
    }
    place_files(&mut service["secrets"], "/run/secrets/");
    place_files(&mut service["configs"], "/");
    place_files(&mut service["build"]["secrets"], "");
    let mut mounts = service["volumes"].as_array().cloned().unwrap_or_default();
    mounts.iter_mut().for_each(spell_out_mount);
    for entry in children(&mut service["tmpfs"].take()) {
        let entry = entry.as_str().unwrap();
        let (target, options) = entry.split_once(':').unwrap_or((entry, ""));
        mounts.push(json!({"type": "tmpfs", "target": target, "options": options}));
    }
    service["volumes"] = mounts.into();
}

fn gather_limits(service: &mut Value) {
    let keys = "mem_limit=memory memswap_limit=memory-swap cpus=cpus cpu_period=cpu-period cpu_quota=cpu-quota \
        cpu_shares=cpu-shares cpuset=cpuset-cpus pids_limit=pids-limit deploy/resources/limits/memory=memory \
        deploy/resources/limits/cpus=cpus deploy/resources/limits/pids=pids-limit";
    for (key, flag) in keys.split(' ').filter_map(|pair| pair.split_once('=')) {
        if let Some(value) = service.pointer_mut(&format!("/{key}")).map(Value::take) {
            service["limits"][flag] = json!(value.to_string().trim_matches('"'));
        }
    }
}

fn spell_out_mount(mount: &mut Value) {
    if mount["bind"].is_object() && mount["bind"]["create_host_path"].is_null() {
        mount["bind"]["create_host_path"] = json!(true);
    }
    if let Some(source) = mount["source"].as_str().filter(|source| *source != "/") {
        mount["source"] = json!(source.trim_end_matches('/'));
    }
    if mount["type"] == "tmpfs" {
        let options = mount["tmpfs"].take();
        let size = options["size"].as_str().map(|size| format!("size={size}"));
        let mode = options["mode"].as_u64().map(|mode| format!("mode={mode:o}"));
        mount["options"] = json!(size.into_iter().chain(mode).collect::<Vec<_>>().join(","));
    }
}

fn place_files(files: &mut Value, folder: &str) {
    for file in children(files) {
        let target = file["target"].as_str().or(file["source"].as_str()).unwrap();
        file["target"] = json!(format!("{}{target}", if target.starts_with('/') { "" } else { folder }));
    }
}

fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(map) => map.values_mut().collect(),
        _ => Vec::new(),
    }
}

fn remove(value: &mut Value, path: &str) {
    match path.split_once('.') {
        Some(("*", rest)) => children(value).into_iter().for_each(|child| remove(child, rest)),
        Some((key, rest)) => value.get_mut(key).into_iter().for_each(|child| remove(child, rest)),
        None => drop(value.get_mut(path).map(Value::take)),
    }
}

fn walk(path: &str, ours: &Value, theirs: &Value, found: &mut Vec<String>) {
    // Elsewhere an empty value is the same as none.
    let is_exact =
        [".environment.", ".args.", ".command", ".entrypoint"].iter().any(|key| path.contains(key));
    let is_empty = |value: &Value| [json!(null), json!(false), json!(""), json!([])].contains(value);
    if [ours, theirs].iter().all(|side| side.is_object() || side.is_null()) {
        let keys = [ours, theirs].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
        for key in keys.filter(|key| !key.starts_with("x-")).collect::<BTreeSet<_>>() {
            walk(&format!("{path}.{key}"), &ours[key], &theirs[key], found);
        }
    } else if let (Some(left), Some(right)) = (ours.as_array(), theirs.as_array()) {
        for index in 0..left.len().max(right.len()) {
            walk(&format!("{path}.{index}"), &ours[index], &theirs[index], found);
        }
    } else if ours != theirs && (is_exact || !is_empty(ours) || !is_empty(theirs)) {
        found.push(format!("{path}: {ours} here, {theirs} in Compose"));
    }
}
