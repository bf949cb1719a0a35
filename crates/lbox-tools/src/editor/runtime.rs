//! What the editor needs beside its own folder: node, and the scripts that adapt it to a box.

use std::path::{Path, PathBuf};

use super::{EDITOR_MOUNT, EDITOR_RUNTIME_MOUNT, Editor};
use crate::bundle::{Bundle, Program, script};
use crate::error::Result;

const CLI: &str = include_str!("../../../../hooks/editor-cli.sh");
const INSTALL: &str = include_str!("../../../../hooks/editor-install.sh");
const PRELOAD: &str = include_str!("../../../../hooks/editor-preload.cjs");
const SERVE: &str = include_str!("../../../../hooks/editor-serve.sh");

impl Editor {
    /// The world-readable folder to mount at [`EDITOR_RUNTIME_MOUNT`], made in `cache_dir` at first use.
    pub fn runtime(&self, cache_dir: &Path) -> Result<PathBuf> {
        let vscode = self.app.join(self.flavor.vscode());
        let preload = format!("--require={EDITOR_RUNTIME_MOUNT}/preload.cjs");
        let node = Program { name: "node", path: self.node.clone(), arguments: vec![preload] };
        let ripgrep = self.ripgrep.clone().map(|path| Program { name: "rg", path, arguments: Vec::new() });
        let mut plugins =
            vec![(vscode.join("node_modules"), "node"), (self.app.join("node_modules"), "node")];
        plugins.dedup();

        let product = vscode.join("product.json");
        let code = self.cli_command(&product);
        let bundle = Bundle {
            mount: EDITOR_RUNTIME_MOUNT.into(),
            programs: [node].into_iter().chain(ripgrep).collect(),
            plugins,
            scripts: vec![
                ("preload.cjs", PRELOAD.into()),
                ("serve", SERVE.into()),
                ("install", INSTALL.into()),
                ("bin/code", script(CLI, &code)),
            ],
            witnesses: vec![product],
        };
        bundle.get_or_make(&self.root, cache_dir)
    }

    /// VS Code's remote command line takes what it should say about itself as its first arguments.
    fn cli_command(&self, product: &Path) -> Vec<String> {
        let product: serde_json::Value = self
            .root
            .text(product)
            .ok()
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        let field = |name: &str| product[name].as_str().unwrap_or("unknown").to_owned();
        let cli = Path::new(EDITOR_MOUNT).join(self.flavor.vscode()).join("out/server-cli.js");
        vec![
            format!("{EDITOR_RUNTIME_MOUNT}/node"),
            cli.display().to_string(),
            self.flavor.name().into(),
            field("version"),
            field("commit"),
            "code".into(),
        ]
    }
}
