//! `customizations`: every tool's part as it is, and the editor's and lbox's typed.

use super::object::unknown_key;
use super::{Field, Result};
use crate::{Customizations, Desktop, Lbox, Network, NetworkMode, VsCode};

const MODES: [(&str, NetworkMode); 4] = [
    ("open", NetworkMode::Open),
    ("ask", NetworkMode::Ask),
    ("allowlist", NetworkMode::Allowlist),
    ("none", NetworkMode::None),
];

pub(super) fn customizations(field: &Field<'_>) -> Result<Customizations> {
    let object = field.object()?;
    let customizations = Customizations {
        raw: field.json_object()?,
        vscode: object.or_default("vscode", vscode)?,
        lbox: object.get("lbox", lbox)?,
    };
    // Any tool may have a key here, so only a near miss gets a warning.
    for tool in ["lbox", "vscode"] {
        if let Some((field, likely)) = object.misspelling_of(&[tool]) {
            field.warn_of_key(|| unknown_key(field.key(), &[likely]));
        }
    }
    Ok(customizations)
}

fn vscode(field: &Field<'_>) -> Result<VsCode> {
    let object = field.object()?;
    let vscode = VsCode {
        extensions: object.or_default("extensions", Field::strings)?,
        settings: object.or_default("settings", Field::json_object)?,
        has_dev_port: object.get("devPort", |_| Ok(()))?.is_some(),
    };
    if let Some((field, likely)) = object.misspelling_of(&["extensions", "settings"]) {
        field.warn_of_key(|| unknown_key(field.key(), &[likely]));
    }
    Ok(vscode)
}

fn lbox(field: &Field<'_>) -> Result<Lbox> {
    let object = field.object()?;
    let lbox = Lbox {
        network: object.or_default("network", network)?,
        ssh_agent: object.get("sshAgent", Field::boolean)?,
        engine: object.get("engine", Field::boolean)?,
        hidden: object.or_default("hidden", Field::strings)?,
        read_only: object.or_default("readOnly", Field::strings)?,
        desktop: object.or_default("desktop", desktop)?,
        devices: object.or_default("devices", Field::strings)?,
    };
    object.refuse_unknown_keys()?;
    Ok(lbox)
}

fn desktop(field: &Field<'_>) -> Result<Vec<Desktop>> {
    Ok(field.list(|item| item.choice(&Desktop::ALL))?.into_iter().flatten().collect())
}

fn network(field: &Field<'_>) -> Result<Network> {
    let object = field.object()?;
    let network = Network {
        mode: object.or_default("mode", |field| field.choice(&MODES))?,
        allow: object.or_default("allow", Field::strings)?,
        deny: object.or_default("deny", Field::strings)?,
        profiles: object.or_default("profiles", Field::strings)?,
    };
    object.refuse_unknown_keys()?;
    Ok(network)
}
