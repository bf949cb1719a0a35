//! Mounts, and the comma-separated syntax of Docker's `--mount`.

use std::str::FromStr;

use crate::{InvalidValue, parse_size};

/// Paths are as written: the caller resolves and judges them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Mount {
    pub kind: MountKind,
    /// A host path or a volume's name. `None` for an anonymous volume, a tmpfs, and a bind whose
    /// source came out empty, as it does from a variable that is unset or withheld.
    pub source: Option<String>,
    /// Can come out empty in the same way.
    pub target: String,
    pub read_only: bool,
    pub consistency: Option<String>,
    pub bind_propagation: Option<String>,
    pub volume_nocopy: bool,
    pub tmpfs_size: Option<u64>,
    pub tmpfs_mode: Option<u32>,
    /// `shared` or `private`, also written `z` and `Z`.
    pub relabel: Option<String>,
    /// The options that no field above stands for, as written, so that the caller can name them.
    pub other: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum MountKind {
    Bind,
    #[default]
    Volume,
    Tmpfs,
}

/// The options that a [`Mount`] has a field for.
pub(crate) const OPTIONS: &[&str] = &[
    "type",
    "source",
    "src",
    "target",
    "dst",
    "dest",
    "destination",
    "readonly",
    "ro",
    "readwrite",
    "rw",
    "consistency",
    "bind-propagation",
    "volume-nocopy",
    "tmpfs-size",
    "tmpfs-mode",
    "relabel",
    "z",
];

const EXAMPLE: &str = "write a mount like `type=bind,source=/on/the/host,target=/in/the/container`";

impl Mount {
    /// Builds a mount from options that are already apart: each is `key` or `key=value`.
    pub(crate) fn from_options(options: &[String]) -> Result<Self, InvalidValue> {
        let mut draft = Draft::default();
        for option in options.iter().filter(|option| !option.trim().is_empty()) {
            draft.set(option)?;
        }
        let refuse = |what| Err(InvalidValue::new(&options.join(","), what, EXAMPLE));
        let Draft { mut mount, source, target } = draft;
        let Some(target) = target else { return refuse("a mount with a target") };
        if mount.kind == MountKind::Bind && source.is_none() {
            return refuse("a bind mount with a source");
        }
        mount.source = source.filter(|source| !source.is_empty() && mount.kind != MountKind::Tmpfs);
        mount.target = target;
        Ok(mount)
    }
}

impl FromStr for Mount {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        Self::from_options(&split_options(text, |_| None)?)
    }
}

#[derive(Default)]
struct Draft {
    mount: Mount,
    source: Option<String>,
    target: Option<String>,
}

impl Draft {
    fn set(&mut self, option: &str) -> Result<(), InvalidValue> {
        let (key, value) = option.split_once('=').map_or((option, None), |(key, value)| (key, Some(value)));
        let text = || {
            let hint = "give it a value, as in `target=/data`";
            value.map(str::to_owned).ok_or_else(|| InvalidValue::new(option, "a whole mount option", hint))
        };
        let mount = &mut self.mount;
        match key.trim().to_ascii_lowercase().as_str() {
            "type" => mount.kind = kind(&text()?)?,
            "source" | "src" => self.source = Some(text()?),
            "target" | "dst" | "dest" | "destination" => self.target = Some(text()?),
            "readonly" | "ro" => mount.read_only = flag(value)?,
            "readwrite" | "rw" => mount.read_only = !flag(value)?,
            "consistency" => mount.consistency = Some(text()?),
            "bind-propagation" => mount.bind_propagation = Some(text()?),
            "volume-nocopy" => mount.volume_nocopy = flag(value)?,
            "tmpfs-size" => mount.tmpfs_size = Some(parse_size(&text()?)?),
            "tmpfs-mode" => mount.tmpfs_mode = Some(mode(&text()?)?),
            "relabel" => mount.relabel = Some(text()?),
            "z" => mount.relabel = Some(if key.trim() == "z" { "shared" } else { "private" }.to_owned()),
            _ => mount.other.push(option.to_owned()),
        }
        Ok(())
    }
}

fn kind(text: &str) -> Result<MountKind, InvalidValue> {
    match text.trim().to_ascii_lowercase().as_str() {
        "bind" => Ok(MountKind::Bind),
        "volume" => Ok(MountKind::Volume),
        "tmpfs" => Ok(MountKind::Tmpfs),
        _ => Err(InvalidValue::new(text, "a supported type of mount", "use `bind`, `volume` or `tmpfs`")),
    }
}

fn flag(value: Option<&str>) -> Result<bool, InvalidValue> {
    let Some(value) = value else { return Ok(true) };
    match value.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err(InvalidValue::new(
            value,
            "true or false",
            "write the option alone, or with `=true` or `=false`",
        )),
    }
}

fn mode(text: &str) -> Result<u32, InvalidValue> {
    let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o7777);
    mode.ok_or_else(|| InvalidValue::new(text, "a file mode", "write it in octal, such as `1777`"))
}

/// Splits one CSV record. Where `opaque` gives a length for the text ahead, that much is copied whole.
pub(crate) fn split_options(
    text: &str,
    opaque: impl Fn(usize) -> Option<usize>,
) -> Result<Vec<String>, InvalidValue> {
    let misquoted = || {
        let hint = r#"quote a whole option, as in `"source=/a,b"`, and double any quote inside it"#;
        InvalidValue::new(text, "a well-quoted mount", hint)
    };
    let (mut options, mut option) = (Vec::new(), String::new());
    let (mut at, mut quoted) = (0, false);
    while let Some(c) = text[at..].chars().next() {
        if let Some(length) = opaque(at) {
            option.push_str(&text[at..at + length]);
            at += length;
            continue;
        }
        at += c.len_utf8();
        match (c, quoted, text[at..].chars().next()) {
            (',', false, _) => options.push(std::mem::take(&mut option)),
            ('"', false, _) if option.is_empty() => quoted = true,
            ('"', true, None | Some(',')) => quoted = false,
            ('"', true, Some('"')) => {
                option.push('"');
                at += 1;
            }
            ('"', ..) => return Err(misquoted()),
            _ => option.push(c),
        }
    }
    options.push(option);
    if quoted { Err(misquoted()) } else { Ok(options) }
}

/// The reverse of [`split_options`].
pub(crate) fn join_options(options: &[String]) -> String {
    let quote = |option: &String| {
        if option.contains([',', '"']) {
            format!("\"{}\"", option.replace('"', "\"\""))
        } else {
            option.clone()
        }
    };
    options.iter().map(quote).collect::<Vec<_>>().join(",")
}
