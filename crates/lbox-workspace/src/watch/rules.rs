//! Which paths make a host program run something, by their names alone.

use std::path::Path;

const EDITOR: &str = "an editor runs what it names";
const AGENT: &str = "a coding agent runs what it names";
const HOOKS: &str = "git's hooks run it";
const SHELL: &str = "a shell runs it on entering the folder";
const PACKAGES: &str = "it can make any call of a package manager run a program";
const LINK: &str = "it stands in for a folder of settings, and where it leads is not watched";
const CONTAINER: &str = "it says what a dev container may do, and can name a command for the host";

/// Each counts in any folder, and so does all that lies below it.
const RULES: &[(&str, &[&str])] = &[
    ("git obeys the configuration and hooks of a repository here", &[".git"]),
    ("it tells git which folders are repositories, and where to fetch them", &[".gitmodules"]),
    (SHELL, &[".envrc", ".envrc.local", ".direnv/flake-profile.rc", ".autoenv", ".autoenv.zsh"]),
    (SHELL, &["mise.toml", "mise.local.toml", ".mise.toml", ".mise.local.toml", "mise/config.toml"]),
    (SHELL, &[".mise/config.toml", ".config/mise.toml", ".config/mise"]),
    (EDITOR, &[".vscode/tasks.json", ".vscode/settings.json", ".vscode/launch.json"]),
    (EDITOR, &[".zed/tasks.json", ".zed/settings.json", ".zed/debug.json", ".helix/languages.toml"]),
    (EDITOR, &[".idea/runConfigurations", ".idea/startup.xml", ".idea/watcherTasks.xml", ".idea/tools"]),
    (EDITOR, &[".exrc", ".nvimrc", ".nvim.lua", ".lazy.lua", ".vimrc", ".lvimrc", ".dir-locals.el"]),
    (AGENT, &[".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".claude/commands"]),
    (AGENT, &[".claude/agents", ".claude/skills", ".mcp.json", ".vscode/mcp.json", ".github/hooks"]),
    (AGENT, &[".cursor/mcp.json", ".cursor/hooks.json", ".cursor/hooks", ".cursor/cli.json"]),
    (AGENT, &[".codex/config.toml", ".codex/hooks.json", ".gemini/settings.json", ".aider.conf.yml"]),
    (AGENT, &[".windsurf/hooks.json", "opencode.json", "opencode.jsonc", ".opencode/plugin"]),
    (HOOKS, &[".husky", ".githooks", ".pre-commit-config.yaml", ".overcommit.yml", ".lefthook"]),
    (HOOKS, &["lefthook.yml", "lefthook.yaml", ".lefthook.yml", "lefthook-local.yml", "lefthook.toml"]),
    (PACKAGES, &[".cargo/config.toml", ".cargo/config", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs"]),
    (CONTAINER, &[".devcontainer.json", "devcontainer.json"]),
];

/// Why the host may run `path`, which is relative to the workspace, without being told to.
pub fn host_runs(path: &Path) -> Option<&'static str> {
    let names = names(path);
    (0..names.len()).find_map(|start| {
        let rest = &names[start..];
        rules().find(|(_, rule)| shared(rule, rest) == rule.split('/').count()).map(|(why, _)| why)
    })
}

/// lbox itself asks before a dev container's configuration counts, so a change to that is no news.
pub(super) fn watched(path: &Path) -> Option<&'static str> {
    host_runs(path).filter(|why| *why != CONTAINER).or_else(|| leads_to_rule(path).then_some(LINK))
}

/// Whether `path` names a folder such as `.vscode`. As a link, it puts all that it holds out of sight.
pub fn leads_to_rule(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let is_folder_of = |rule: &str| rule.split_once('/').is_some_and(|(it, _)| it.as_bytes() == name);
    name.starts_with(b".") && rules().any(|(_, rule)| is_folder_of(rule))
}

fn rules() -> impl Iterator<Item = (&'static str, &'static str)> {
    RULES.iter().flat_map(|(why, rules)| rules.iter().map(|rule| (*why, *rule)))
}

fn names(path: &Path) -> Vec<&[u8]> {
    path.iter().map(|name| name.as_encoded_bytes()).collect()
}

/// How many leading names agree. Some filesystems ignore case, so this does.
fn shared(rule: &str, names: &[&[u8]]) -> usize {
    rule.split('/').zip(names).take_while(|(want, name)| name.eq_ignore_ascii_case(want.as_bytes())).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_holds_in_any_folder_and_for_whole_names_only() {
        for path in [".envrc", "a/b/.envrc", ".vscode/tasks.json", ".husky/_/h", "sub/.git/config", ".ENVRC"]
        {
            assert!(host_runs(Path::new(path)).is_some(), "{path}");
        }
        for path in ["", "src/main.rs", "x.envrc", ".vscode", ".vscode/extensions.json", ".gitignore"] {
            assert_eq!(host_runs(Path::new(path)), None, "{path}");
        }
    }
}
