//! The mode and the rules: the user's, and what the project adds to them.

use devcontainer_schema::NetworkMode;
use lbox_base::Result;

use super::ledger::Ledger;
use super::wishes::Wishes;
use crate::error::Error;
use crate::host_path::Resolved;
use crate::settings::append;
use crate::{Grant, NetMode, Network, NetworkSettings, Profiles, Source};

/// Each connection is checked against them all.
const MAX_RULES: usize = 1000;

/// What the file or one entry of an image's label asks for, its profiles included.
struct Layer {
    source: Source,
    mode: Option<NetMode>,
    allow: Vec<String>,
    allow_public: Vec<String>,
    deny: Vec<String>,
    /// False if it names a profile that the box has no copy of.
    is_whole: bool,
}

/// A network with nothing but its mode and rules.
pub(super) fn egress(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Network> {
    let mut network = personal(ledger)?;
    let layers = layers(wishes, ledger)?;
    let own_mode = wishes.project.net.unwrap_or(network.mode);
    let deciding = layers.iter().enumerate().rev().find_map(|(index, layer)| Some((index, layer.mode?)));

    network.mode = match deciding {
        // What a missing profile denies is not known.
        _ if layers.iter().any(|layer| !layer.is_whole) => NetMode::None,
        _ if wishes.project.net.is_some() => own_mode,
        _ if wishes.options.network.as_deref() == Some("none") => NetMode::None,
        Some((_, mode)) if mode >= own_mode => mode,
        Some((index, mode)) if ledger.granted(Grant::NetworkMode { mode }, layers[index].source) => mode,
        _ => own_mode,
    };

    let locked_by = deciding.filter(|(_, mode)| matches!(mode, NetMode::Ask | NetMode::Allowlist));
    for (index, layer) in layers.iter().enumerate().rev() {
        // Public hosts take nothing from a user who allows them all. But an earlier layer, such as the
        // base image, must not widen the list of the one that locked the network.
        let is_free = own_mode == NetMode::Open && locked_by.is_none_or(|(first, _)| index >= first);
        // Without a lock, the only use of `allow` is to reach what is private.
        for (rules, is_list) in [(&layer.allow, locked_by.is_some()), (&layer.allow_public, true)] {
            for rule in rules {
                let is_public = (ledger.host.is_public_rule)(rule)? && is_list;
                if network.allow.contains(rule) || (is_public && network.allow_public.contains(rule)) {
                    continue;
                }
                let (grant, list) = match is_public {
                    true => (Grant::PublicHost { rule: rule.clone() }, &mut network.allow_public),
                    false => (Grant::NetworkRule { rule: rule.clone() }, &mut network.allow),
                };
                if (is_public && is_free) || ledger.granted(grant, layer.source) {
                    list.push(rule.clone());
                }
            }
        }
        append(&mut network.deny, layer.deny.iter().cloned());
    }
    Ok(network)
}

fn personal(ledger: &Ledger<'_>) -> Result<Network> {
    let NetworkSettings { mode, allow, allow_public, deny, profiles: names, .. } =
        ledger.host.settings.network.clone();
    let mut network =
        Network { mode: mode.unwrap_or_default(), allow, allow_public, deny, ..Network::default() };
    let profiles = Profiles::personal(&ledger.host.dirs);
    for name in &names {
        ledger.note_followed(&Resolved::new(&profiles.path(name)?)?);
        let profile = profiles.read(name)?;
        append(&mut network.allow, profile.allow);
        append(&mut network.allow_public, profile.allow_public);
        append(&mut network.deny, profile.deny);
    }
    Ok(network)
}

/// The image's first, the file last.
fn layers(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Vec<Layer>> {
    let profiles = Profiles::team(&wishes.project.folder);
    let (mut layers, mut rules) = (Vec::new(), 0);
    for team in &wishes.merged.lbox {
        let (asked, source) = (team.value.network.clone(), team.source);
        let mut layer = Layer {
            source,
            mode: asked.mode.map(mode),
            allow: asked.allow,
            allow_public: Vec::new(),
            deny: asked.deny,
            is_whole: true,
        };
        for name in &asked.profiles {
            let Some(text) = wishes.project.profiles.get(name) else {
                ledger.notice(format!(
                    "the network is closed: {source} names the profile {name}, which the box has no copy \
                     of; put it in .devcontainer/profiles, and name it in devcontainer.json"
                ));
                layer.is_whole = false;
                continue;
            };
            let profile = profiles.parse(name, text)?;
            layer.allow.extend(profile.allow);
            layer.allow_public.extend(profile.allow_public);
            layer.deny.extend(profile.deny);
        }
        rules += layer.allow.len() + layer.allow_public.len() + layer.deny.len();
        if rules > MAX_RULES {
            return Err(Error::TooMany { what: "network rules", limit: MAX_RULES }.into());
        }
        layers.push(layer);
    }
    Ok(layers)
}

fn mode(mode: NetworkMode) -> NetMode {
    match mode {
        NetworkMode::Open => NetMode::Open,
        NetworkMode::Ask => NetMode::Ask,
        NetworkMode::Allowlist => NetMode::Allowlist,
        NetworkMode::None => NetMode::None,
    }
}
