//! Changes to a `devcontainer.json` that leave the rest of it as its authors wrote it.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use devcontainer_schema::Document;
use jsonc_parser::cst::{CstObject, CstRootNode};
use lbox_base::{Context, Report, Result};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use crate::ConfigFile;
use crate::error::Error;
use crate::host_path::Resolved;

impl ConfigFile {
    /// The same file in mode `allowlist`, with these rules added to its own.
    pub fn with_allowlist(&self, rules: &[String]) -> Result<Self> {
        // The schema's limit on nesting protects the parser below.
        Document::parse(&self.path, &self.text).map_err(Error::from)?;
        let root = CstRootNode::parse(&self.text, &Default::default())
            .with_context(|| format!("cannot read {}", self.path.display()))?;
        add_allowlist(&root, rules).ok_or_else(|| {
            let path = self.path.display();
            Report::new(format!("customizations.lbox.network in {path} is misshapen, or there twice"))
                .or_hint("mend the file by hand; `lbox config` checks it")
        })?;
        Ok(Self { path: self.path.clone(), text: root.to_string() })
    }

    /// Replaces the file in one step. No link that lies in one of `box_places` is followed.
    pub fn write(&self, box_places: &[PathBuf]) -> Result<()> {
        let resolved = Resolved::new(&self.path)?;
        if let Some(link) = box_places.iter().find_map(|place| resolved.link_under(place)) {
            let report = Report::new(format!("{} is a link that a box could have made", link.display()));
            return Err(report.or_hint("put the real file in its place, or edit that by hand"));
        }
        replace(&resolved.path, &self.text).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn add_allowlist(root: &CstRootNode, rules: &[String]) -> Option<()> {
    let mut network = root.object_value()?;
    for key in ["customizations", "lbox", "network"] {
        network = at_most_once(&network, key)?.object_value_or_create(key)?;
    }
    match at_most_once(&network, "mode")?.get("mode") {
        Some(mode) => mode.set_value("allowlist".into()),
        None => drop(network.append("mode", "allowlist".into())),
    }
    let list = at_most_once(&network, "allow")?.array_value_or_create("allow")?;
    let known: Vec<_> =
        list.elements().iter().filter_map(|rule| rule.as_string_lit()?.decoded_value().ok()).collect();
    if known.is_empty() && !rules.is_empty() {
        list.ensure_multiline();
    }
    for rule in rules.iter().filter(|rule| !known.contains(rule)) {
        list.append(rule.as_str().into());
    }
    Some(())
}

/// Of a key that is there twice, the editor would change the first, and a reader take the last.
fn at_most_once<'a>(object: &'a CstObject, key: &str) -> Option<&'a CstObject> {
    let same = object.properties().into_iter().filter(|it| it.decoded_name().as_deref() == Some(key));
    (same.count() < 2).then_some(object)
}

/// The folder is held open, so that a link swapped in meanwhile leads the new file nowhere else.
fn replace(linkless: &Path, text: &str) -> io::Result<()> {
    let (folder, name) = linkless.parent().zip(linkless.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = openat2(CWD, folder, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    let held = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    let old = held.join(name).symlink_metadata()?;
    if !old.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let new = tempfile::NamedTempFile::new_in(&held)?;
    let mut file: &File = new.as_file();
    file.write_all(text.as_bytes())?;
    // Only a member of the group may keep it.
    let _ = fchown(file, None, Some(old.gid()));
    file.set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
    file.sync_data()?;
    Ok(new.persist(held.join(name)).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locked(text: &str, rules: &[&str]) -> Result<String> {
        let rules: Vec<_> = rules.iter().map(ToString::to_string).collect();
        let file = ConfigFile { path: "/p/devcontainer.json".into(), text: text.into() };
        file.with_allowlist(&rules).map(|file| file.text)
    }

    #[test]
    fn comments_layout_and_earlier_rules_stay() {
        let file = |mode: &str, more: &str| {
            format!(
                "// Ours\r\n{{\r\n\t\"image\": \"a\", /* why */\r\n\t\"customizations\": {{ \"lbox\": {{ \
                 \"network\": {{\r\n\t\t\"mode\": \"{mode}\", // for now\r\n\t\t\"allow\": [\r\n\
                 \t\t\t\"a.example\", // mirror\r\n{more}\t\t],\r\n\t}} }} }},\r\n}}\r\n"
            )
        };
        let expected = file("allowlist", "\t\t\t\"b.example:22\",\r\n");
        assert_eq!(locked(&file("open", ""), &["a.example", "b.example:22"]).unwrap(), expected);
        assert_eq!(locked(&expected, &["b.example:22"]).unwrap(), expected);
    }

    #[test]
    fn a_file_of_another_shape_is_left_alone() {
        for rest in [
            r#""customizations": 1"#,
            r#""customizations": {}, "customizations": {}"#,
            r#""customizations": {"lbox": {"network": {"allow": "a"}}}"#,
            r#""customizations": "#,
        ] {
            assert!(locked(&format!(r#"{{"image": "a", {rest}}}"#), &["a.example"]).is_err(), "{rest}");
        }
    }
}
