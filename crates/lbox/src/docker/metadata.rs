//! The `devcontainer.metadata` label, from which an editor learns how to attach.
//!
//! The editor reads it on the host and trusts it. So it is made from the Plan, never copied from the
//! image, and holds only what acts in the box. Commands that lbox runs itself are not in it.

use lbox_plan::{EnvProbe, Plan, Stage, Step};
use serde_json::{Map, Value, json};

/// What the editor would fill in from the host, and what could be used to spell such a variable.
const VARIABLES: &[&str] = &[
    "command",
    "config",
    "containerEnv",
    "containerWorkspaceFolder",
    "containerWorkspaceFolderBasename",
    "devcontainerId",
    "env",
    "input",
    "localEnv",
    "localWorkspaceFolder",
    "localWorkspaceFolderBasename",
];

/// Settings that name the host's programs, or move extensions there.
const HOST_SETTINGS: &[&str] = &["dev.containers.", "remote.", "security.", "terminal.external."];

#[derive(Debug)]
pub struct Metadata {
    pub label: String,
    /// In words.
    pub left_out: Vec<String>,
}

pub fn of(plan: &Plan) -> Metadata {
    let mut left_out = Vec::new();
    let mut keep = |what: String, is_safe: bool| {
        left_out.extend((!is_safe).then_some(what));
        is_safe
    };

    let mut settings = plan.editor_settings.clone();
    settings.retain(|name, value| {
        keep(format!("the setting {name}"), !is_host_setting(name) && is_inert(&json!([name, value])))
    });
    let mut extensions = plan.extensions.clone();
    extensions.retain(|id| keep(format!("the extension {id}"), !id.starts_with('-') && is_inert(&json!(id))));
    // `exec` sets and unsets these itself, so what is missing here is not lost.
    let mut remote_env = plan.remote_env.clone();
    remote_env.retain(|name, value| value.is_some() && is_inert(&json!([name, value])));

    let mut entries = vec![json!({
        "userEnvProbe": probe_name(plan.env_probe),
        "remoteEnv": remote_env,
        "customizations": { "vscode": { "settings": settings, "extensions": extensions } },
    })];
    let on_attach = plan.lifecycle.steps.iter().filter(|step| step.stage == Stage::PostAttach);
    let commands = on_attach.map(|step| ("postAttachCommand", command(step, &plan.workspace_folder)));
    for (property, value) in [("remoteUser", json!(plan.remote_user))].into_iter().chain(commands) {
        if keep(property.into(), is_inert(&value)) {
            entries.push(json!({ property: value }));
        }
    }
    Metadata { label: lbox_base::text::json(&json!(entries).to_string()), left_out }
}

/// An editor that attaches would start it in the home folder.
fn command(step: &Step, workspace: &str) -> Value {
    let enter = ["/bin/sh", "-c", "cd \"$0\" && exec \"$@\"", workspace].map(String::from);
    let argv = |task: &lbox_plan::Task| json!([&enter[..], &task.argv].concat());
    match &step.tasks[..] {
        [task] if task.name.is_none() => argv(task),
        tasks => {
            let named = tasks.iter().map(|task| (task.name.clone().unwrap_or_default(), argv(task)));
            named.collect::<Map<_, _>>().into()
        }
    }
}

fn probe_name(probe: EnvProbe) -> &'static str {
    match probe {
        EnvProbe::None => "none",
        EnvProbe::Login => "loginShell",
        EnvProbe::Interactive => "interactiveShell",
        EnvProbe::LoginInteractive => "loginInteractiveShell",
    }
}

/// `"remote": {"extensionKind": …}` counts like `"remote.extensionKind"`.
fn is_host_setting(name: &str) -> bool {
    let name = format!("{}.", name.to_lowercase());
    HOST_SETTINGS.iter().any(|group| name.starts_with(group) || group.starts_with(&name))
}

/// Whether the editor leaves this as it is. Its variables have no escape.
fn is_inert(value: &Value) -> bool {
    let text = value.to_string();
    let mut names = text.split("${").skip(1).filter_map(|rest| rest.split([':', '}']).next());
    !names.any(|name| VARIABLES.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_editors_variables_count() {
        for text in ["${HOME}/x", "${workspaceFolder}", "${environment:-x}", "$env:"] {
            assert!(is_inert(&json!(text)), "{text}");
        }
        for text in ["${localEnv:A}", "a ${env:A:b}", "${x${env:A}}", "$${containerEnv:A}{localEnv:B}"] {
            assert!(!is_inert(&json!({ "deep": [text] })), "{text}");
        }
    }

    #[test]
    fn host_settings_are_found_in_either_form() {
        for name in ["remote.extensionKind", "remote", "dev", "dev.containers.dockerPath"] {
            assert!(is_host_setting(name), "{name}");
        }
        for name in ["terminal.integrated.fontSize", "remotely.x", "[python]"] {
            assert!(!is_host_setting(name), "{name}");
        }
    }
}
