//! `RUN --mount`.

use std::collections::BTreeMap;

use lbox_base::{Report, Result};

use super::{Evaluator, Scope, path};
use crate::error::{choose, fault, invalid, quoted, unknown};
use crate::syntax::boolean;
use crate::{Access, MAIN_CONTEXT, Mount, Sharing, Tree};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Bind,
    Cache,
    Tmpfs,
    Secret,
    Ssh,
}

const KINDS: [(&str, Kind); 5] = [
    ("bind", Kind::Bind),
    ("cache", Kind::Cache),
    ("tmpfs", Kind::Tmpfs),
    ("secret", Kind::Secret),
    ("ssh", Kind::Ssh),
];
const SHARING: [(&str, Sharing); 3] =
    [("shared", Sharing::Shared), ("private", Sharing::Private), ("locked", Sharing::Locked)];
#[rustfmt::skip]
const KEYS: [&str; 14] = [
    "type", "from", "source", "target", "readonly", "readwrite", "id", "sharing", "size", "required", "env",
    "mode", "uid", "gid",
];

impl Evaluator<'_> {
    pub(super) fn mount(&mut self, scope: &Scope, written: &str, earlier: &[Mount]) -> Result<Mount> {
        let fields = Fields::parse(scope, written)?;
        let kind = fields.kind()?;
        let source = path::resolve("/", fields.get("source").unwrap_or_default());
        let target = fields.target(scope)?;
        // With no target, Docker covers the working directory.
        let needed_target = || {
            let target = target.clone().unwrap_or_else(|| scope.absolute("."));
            if target == "/" { Err(missing("target")) } else { Ok(target) }
        };
        let tree = fields.get("from").map(|name| self.source_tree(name, scope)).transpose()?;
        Ok(match kind {
            Kind::Bind => match tree.unwrap_or(Some(Tree::Context(MAIN_CONTEXT.into()))) {
                Some(from) => {
                    let writable = !fields.read_only()?.unwrap_or(true);
                    Mount::Bind { from, source, target: needed_target()?, writable }
                }
                None => Mount::Tmpfs { target: needed_target()?, size: None },
            },
            Kind::Cache => Mount::Cache {
                id: fields.get("id").map_or_else(needed_target, |id| Ok(id.into()))?,
                target: needed_target()?,
                read_only: fields.read_only()?.unwrap_or(false),
                sharing: choose("way of sharing", fields.get("sharing").unwrap_or("shared"), &SHARING)?,
                seed: tree.flatten().map(|tree| (tree, source)),
                access: fields.access(0o755)?,
            },
            Kind::Tmpfs => Mount::Tmpfs { target: needed_target()?, size: fields.size()? },
            Kind::Secret => secret(&fields, target)?,
            Kind::Ssh => {
                let number = earlier.iter().filter(|mount| matches!(mount, Mount::Ssh { .. })).count();
                Mount::Ssh {
                    id: fields.get("id").unwrap_or("default").into(),
                    target: target.unwrap_or_else(|| format!("/run/buildkit/ssh_agent.{number}")),
                    required: fields.switch("required")?.unwrap_or(false),
                    access: fields.access(0o600)?,
                }
            }
        })
    }
}

fn secret(fields: &Fields, target: Option<String>) -> Result<Mount> {
    let id = fields.get("source").or(fields.get("id")).or(target.as_deref().and_then(path::file_name));
    let id = id.ok_or_else(|| missing("id"))?.to_owned();
    let variable = fields.get("env").map(str::to_owned);
    let usual_target = || format!("/run/secrets/{}", path::file_name(&id).unwrap_or("secret"));
    Ok(Mount::Secret {
        target: target.or_else(|| variable.is_none().then(usual_target)),
        id,
        variable,
        required: fields.switch("required")?.unwrap_or(false),
        access: fields.access(0o400)?,
    })
}

fn missing(key: &str) -> Report {
    fault(format!("this `--mount` has no {key}"), format!("add `{key}=...` to it"))
}

/// The `key=value` parts of a mount, under the keys' main names.
struct Fields(BTreeMap<&'static str, String>);

impl Fields {
    fn parse(scope: &Scope, written: &str) -> Result<Self> {
        let mut fields = BTreeMap::new();
        let mut is_quoted = false;
        let ends_field = |c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        };
        for field in written.split(ends_field).filter(|field| !field.is_empty()) {
            let field = field.strip_prefix('"').and_then(|field| field.strip_suffix('"')).unwrap_or(field);
            let (key, value) = field.split_once('=').map_or((field, None), |(key, value)| (key, Some(value)));
            let key = main_name(key)?;
            let value =
                value.or(matches!(key, "readonly" | "readwrite" | "required").then_some("true")).ok_or_else(
                    || fault(format!("{} needs a value", quoted(field)), format!("write `{key}=VALUE`")),
                )?;
            fields.insert(key, scope.expand(value)?);
        }
        Ok(Self(fields))
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Refuses the options of other types, as Docker does: `type=` is easy to forget.
    fn kind(&self) -> Result<Kind> {
        let name = self.get("type").unwrap_or("bind");
        let kind = choose("type of mount", name, &KINDS)?;
        let fits = |key: &str| match key {
            "sharing" => kind == Kind::Cache,
            "size" => kind == Kind::Tmpfs,
            "required" => matches!(kind, Kind::Secret | Kind::Ssh),
            "mode" | "uid" | "gid" => !matches!(kind, Kind::Bind | Kind::Tmpfs),
            "from" => kind != Kind::Secret,
            _ => true,
        };
        match self.0.keys().find(|key| !fits(key) && self.get(key).is_some()) {
            Some(key) => {
                Err(fault(format!("`{key}` is not for a {name} mount"), "remove it, or set another `type`"))
            }
            None => Ok(kind),
        }
    }

    fn switch(&self, key: &str) -> Result<Option<bool>> {
        self.get(key).map(boolean).transpose()
    }

    fn read_only(&self) -> Result<Option<bool>> {
        Ok(self.switch("readonly")?.or(self.switch("readwrite")?.map(|writable| !writable)))
    }

    fn target(&self, scope: &Scope) -> Result<Option<String>> {
        match self.get("target").map(|target| scope.absolute(target)) {
            Some(root) if root == "/" => {
                Err(fault("a `--mount` cannot cover the root folder", "give it another `target`"))
            }
            target => Ok(target),
        }
    }

    fn size(&self) -> Result<Option<u64>> {
        let bytes = |size| {
            devcontainer_schema::parse_size(size)
                .map_err(|_| invalid(size, "a size", "write it as `64m` or `1g`"))
        };
        Ok(self.get("size").map(bytes).transpose()?.filter(|bytes| *bytes > 0))
    }

    fn access(&self, usual_mode: u32) -> Result<Access> {
        let id = |key| {
            let text = self.get(key).unwrap_or("0");
            text.parse().map_err(|_| invalid(text, &format!("a {key}"), "write a number, not a name"))
        };
        let mode = |text| {
            let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o7777);
            mode.ok_or_else(|| invalid(text, "a mode", "write it in octal, such as `0644`"))
        };
        Ok(Access { uid: id("uid")?, gid: id("gid")?, mode: self.get("mode").map_or(Ok(usual_mode), mode)? })
    }
}

fn main_name(key: &str) -> Result<&'static str> {
    match key.to_ascii_lowercase().as_str() {
        "src" => Ok("source"),
        "dst" | "destination" => Ok("target"),
        "ro" => Ok("readonly"),
        "rw" => Ok("readwrite"),
        lower => {
            KEYS.into_iter().find(|known| *known == lower).ok_or_else(|| unknown("mount option", key, &KEYS))
        }
    }
}
