//! The first `devcontainer.json` of a project.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

const IMAGES: &str = "mcr.microsoft.com/devcontainers";

/// A kind of project. A file name that starts with `*` stands for an ending.
struct Stack {
    name: &'static str,
    image: &'static str,
    extensions: &'static [&'static str],
    /// Files that show the stack, each with the command that fetches dependencies. The first wins.
    signs: &'static [(&'static str, Option<&'static str>)],
}

/// Projects of every kind keep a `package.json` or a `requirements.txt` for their tooling, so those
/// stacks come late.
const STACKS: &[Stack] = &[
    Stack {
        name: "Rust",
        image: "rust:1",
        extensions: &["rust-lang.rust-analyzer"],
        signs: &[("Cargo.toml", Some("cargo fetch"))],
    },
    Stack {
        name: "Go",
        image: "go:1",
        extensions: &["golang.go"],
        signs: &[("go.mod", Some("go mod download")), ("go.work", None)],
    },
    Stack {
        name: "Java",
        image: "java:21",
        extensions: &["vscjava.vscode-java-pack"],
        // The image has neither Maven nor Gradle, so only a project's own wrapper can run.
        signs: &[
            ("mvnw", Some("sh mvnw --batch-mode dependency:go-offline")),
            ("gradlew", Some("sh gradlew dependencies")),
            ("pom.xml", Some("sudo apt-get update && sudo apt-get install -y maven")),
            ("build.gradle", None),
            ("build.gradle.kts", None),
        ],
    },
    Stack {
        name: ".NET",
        image: "dotnet",
        extensions: &["ms-dotnettools.csharp"],
        signs: &[
            ("*.sln", Some("dotnet restore")),
            ("*.slnx", Some("dotnet restore")),
            ("*.csproj", Some("dotnet restore")),
            ("*.fsproj", Some("dotnet restore")),
        ],
    },
    Stack {
        name: "Ruby",
        image: "ruby:3",
        extensions: &["Shopify.ruby-lsp"],
        signs: &[("Gemfile", Some("bundle install"))],
    },
    Stack {
        name: "PHP",
        image: "php:8",
        extensions: &["bmewburn.vscode-intelephense-client"],
        signs: &[("composer.json", Some("composer install"))],
    },
    Stack {
        name: "Python",
        image: "python:3",
        extensions: &["ms-python.python"],
        signs: &[
            ("uv.lock", Some("pipx install uv && uv sync")),
            ("poetry.lock", Some("pipx install poetry && poetry install")),
            ("Pipfile", Some("pipx install pipenv && pipenv install --dev")),
            ("requirements.txt", Some("pip install --user -r requirements.txt")),
            ("pyproject.toml", Some("pip install --user -e .")),
            ("setup.py", Some("pip install --user -e .")),
        ],
    },
    Stack {
        name: "Node.js",
        image: "typescript-node:22",
        extensions: &["dbaeumer.vscode-eslint"],
        signs: &[
            ("pnpm-lock.yaml", Some("npx --yes pnpm install")),
            (".yarnrc.yml", Some("corepack yarn install")),
            ("yarn.lock", Some("yarn install")),
            ("bun.lock", Some("npx --yes bun install")),
            ("bun.lockb", Some("npx --yes bun install")),
            ("package-lock.json", Some("npm ci")),
            ("package.json", Some("npm install")),
        ],
    },
    Stack {
        name: "C and C++",
        image: "cpp:debian",
        extensions: &["llvm-vs-code-extensions.vscode-clangd"],
        signs: &[("CMakeLists.txt", None), ("meson.build", None), ("configure.ac", None)],
    },
];

/// The text that `lbox init` writes, chosen by the names of the files in the folder.
pub fn starter(folder: &Path) -> String {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files: BTreeSet<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let has = |sign: &str| match sign.strip_prefix('*') {
        Some(ending) => files.iter().any(|file| file.ends_with(ending)),
        None => files.contains(sign),
    };
    let mut found =
        STACKS.iter().filter_map(|stack| Some((stack, stack.signs.iter().find(|(sign, _)| has(sign))?.1)));

    let mut config = Map::new();
    config.insert("name".into(), json!(folder.file_name().unwrap_or_default().to_string_lossy()));
    config.insert("image".into(), json!(format!("{IMAGES}/base:debian")));
    if let Some((stack, command)) = found.next() {
        config["image"] = json!(format!("{IMAGES}/{}", stack.image));
        config.extend(command.map(|command| ("postCreateCommand".into(), json!(command))));
        config.insert("customizations".into(), json!({ "vscode": { "extensions": stack.extensions } }));
    }
    let mut text = String::from(
        "// Every property is explained at https://containers.dev/implementors/json_reference/\n",
    );
    for (stack, _) in found {
        text += &format!("// This project also seems to use {}, which the image may lack.\n", stack.name);
    }
    format!("{text}{:#}\n", Value::Object(config))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    #[test]
    fn the_files_choose_the_image_and_the_command() {
        let cases: [(&[&str], _, _); 6] = [
            (&[], "base:debian", None),
            (&["package.json"], "typescript-node:22", Some("npm install")),
            (&["package.json", "package-lock.json"], "typescript-node:22", Some("npm ci")),
            (&["package.json", "Cargo.toml"], "rust:1", Some("cargo fetch")),
            (&["App.csproj"], "dotnet", Some("dotnet restore")),
            (&["CMakeLists.txt"], "cpp:debian", None),
        ];
        for (files, image, command) in cases {
            let world = World::new();
            for file in files {
                world.write(&format!("home/project/{file}"), "");
            }
            let described = crate::describe(&world.project(&starter(&world.folder)), &world.host).unwrap();
            assert_eq!(described.warnings, [""; 0]);
            assert_eq!(described.configuration["image"], format!("{IMAGES}/{image}"));
            assert_eq!(described.configuration["postCreateCommand"].as_str(), command);
        }
    }
}
