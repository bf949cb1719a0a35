//! `config.toml` as written. Values are checked while they are read, so that errors have a line.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::ops::Range;
use std::path::{Path, PathBuf};

use lbox_base::Hinted;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::{EditorSettings, EngineSettings, LimitSettings, NetworkSettings};
use crate::error::Error;
use crate::host_path::Resolved;
use crate::{Dotfiles, box_path, values};

const VERSION: u32 = 1;
const MAX_SIZE: usize = 1 << 20;

/// The top of the file, or one project's table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct Layer {
    version: Option<Spanned<u32>>,
    pub mounts: Vec<MountText>,
    pub env: BTreeMap<VariableName, String>,
    pub extensions: Vec<String>,
    pub features: BTreeMap<String, toml::Table>,
    pub dotfiles: Option<DotfilesTable>,
    pub keep_home: Vec<HomePath>,
    pub hidden: Vec<String>,
    pub read_only: Vec<String>,
    pub desktop: Vec<crate::Desktop>,
    pub devices: Vec<DeviceText>,
    pub ssh_agent: Option<bool>,
    pub git_guard: Option<bool>,
    pub network: NetworkSettings,
    pub editor: EditorSettings,
    pub engine: EngineSettings,
    pub limits: LimitSettings,
    pub registries: Option<Spanned<toml::Table>>,
    pub projects: BTreeMap<Spanned<String>, Layer>,
}

pub(super) struct SettingsFile {
    pub path: PathBuf,
    pub text: String,
}

impl SettingsFile {
    /// A missing file is an empty one.
    pub fn read(path: PathBuf) -> Result<Self, Error> {
        let text = match Resolved::new(&path)?.read_text(MAX_SIZE) {
            Err(Error::Read { source, .. }) if source.kind() == io::ErrorKind::NotFound => String::new(),
            read => read?,
        };
        Ok(Self { path, text })
    }

    pub fn parse(&self) -> Result<Layer, Error> {
        refuse_newer(&self.path, &self.text, VERSION)?;
        let global: Layer =
            toml::from_str(&self.text).map_err(|error| self.error(error.span(), error.message()))?;
        for (key, project) in &global.projects {
            if !is_host_path(key.get_ref()) {
                return Err(self.error(Some(key.span()), "a project's folder must start with / or ~/"));
            }
            if project.version.is_some() || project.registries.is_some() || !project.projects.is_empty() {
                let message = "`version`, `registries` and `projects` cannot be set for one project";
                return Err(self.error(Some(key.span()), message));
            }
        }
        Ok(global)
    }

    pub fn error(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let offset = self.text.floor_char_boundary(span.map_or(0, |span| span.start));
        let (before, after) = self.text.split_at(offset);
        let start = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        let end = after.lines().next().unwrap_or_default();
        let indent: String = start.chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
        Error::Settings {
            path: self.path.clone(),
            line: before.matches('\n').count() + 1,
            column: indent.len() + 1,
            message: message
                .replace("unknown field", "unknown key")
                .replace("unknown variant", "unknown value"),
            snippet: format!("  | {start}{end}\n  | {indent}^"),
        }
    }
}

/// Call it before parsing, which would blame a newer file for its new keys.
pub(crate) fn refuse_newer(path: &Path, text: &str, known: u32) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    match toml::from_str(text) {
        Ok(Header { version: found }) if found > known => {
            Err(Error::NewerSettings { path: path.into(), found, known })
        }
        _ => Ok(()),
    }
}

pub(super) fn explain(error: Error) -> String {
    format!("{error}; {}", error.hint().unwrap_or_default())
}

fn is_host_path(path: &str) -> bool {
    path.starts_with('/') || path.starts_with("~/") || path == "~"
}

/// Declares a string that must pass a check, which may also normalise it.
macro_rules! checked {
    ($name:ident, $check:expr) => {
        #[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        #[serde(try_from = "String")]
        pub(super) struct $name(pub String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                $check(text.as_str()).map(Self).map_err(explain)
            }
        }
    };
}

checked!(HomePath, box_path::under_home);
checked!(HostName, values::host_name);
checked!(VariableName, values::variable_name);
checked!(MountText, check_mount);
checked!(DeviceText, check_device);

fn check_device(text: &str) -> Result<String, Error> {
    crate::devices::Wanted::parse(text).map(|_| text.into())
}

fn check_mount(text: &str) -> Result<String, Error> {
    if !text.contains("${") {
        box_path::target(&values::either_mount(text)?.target)?;
    } else if !values::is_long_mount(text) {
        return Err(Error::invalid("mount", text, "it as `type=bind,source=…,target=…` to use variables"));
    }
    Ok(text.into())
}

pub(super) fn hosts<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, IpAddr>, D::Error> {
    let hosts = BTreeMap::<HostName, IpAddr>::deserialize(input)?;
    Ok(hosts.into_iter().map(|(name, address)| (name.0, address)).collect())
}

pub(super) fn host_path<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PathBuf>, D::Error> {
    let path = String::deserialize(input)?;
    if is_host_path(&path) {
        Ok(Some(path.into()))
    } else {
        Err(D::Error::custom("the path must start with / or ~/"))
    }
}

pub(super) fn default_editor<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(input)?;
    if name == "browser" || EditorSettings::DESKTOP_EDITORS.contains(&name.as_str()) {
        return Ok(Some(name));
    }
    let known = EditorSettings::DESKTOP_EDITORS.join(", ");
    Err(D::Error::custom(format!("unknown editor `{name}`, expected one of browser, {known}")))
}

pub(super) fn editor_programs<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, PathBuf>, D::Error> {
    let check = |(name, path): (String, String)| {
        if !EditorSettings::DESKTOP_EDITORS.contains(&name.as_str()) {
            Err(D::Error::unknown_field(&name, &EditorSettings::DESKTOP_EDITORS))
        } else if !is_host_path(&path) {
            Err(D::Error::custom(format!("the path of `{name}` must start with / or ~/")))
        } else {
            Ok((name, path.into()))
        }
    };
    BTreeMap::deserialize(input)?.into_iter().map(check).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `repository`")]
pub(super) struct DotfilesTable {
    repository: String,
    target: Option<String>,
    install_command: Option<String>,
}

impl DotfilesTable {
    /// An empty repository turns dotfiles off.
    pub fn into_plan(self) -> Option<Dotfiles> {
        let Self { mut repository, target, install_command } = self;
        if repository.is_empty() {
            return None;
        }
        if repository.matches('/').count() == 1
            && !repository.contains(':')
            && !repository.starts_with(['/', '.', '~'])
        {
            repository = format!("https://github.com/{}.git", repository.trim_end_matches(".git"));
        }
        let target = target.as_deref().unwrap_or("dotfiles").trim_start_matches("~/").into();
        Some(Dotfiles { repository, target, install_command })
    }
}
