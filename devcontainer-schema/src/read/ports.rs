//! `forwardPorts`, `appPort` and `portsAttributes`.

use super::{Field, Result};
use crate::jsonc::Json;
use crate::{ForwardPort, OnAutoForward, PortAttributes, PortProtocol, PortSelector, PublishedPort};

const PORT: &str = "a port from 0 to 65535";

const PROTOCOLS: [(&str, PortProtocol); 2] = [("http", PortProtocol::Http), ("https", PortProtocol::Https)];

const ON_AUTO_FORWARD: [(&str, OnAutoForward); 6] = [
    ("notify", OnAutoForward::Notify),
    ("openBrowser", OnAutoForward::OpenBrowser),
    ("openBrowserOnce", OnAutoForward::OpenBrowserOnce),
    ("openPreview", OnAutoForward::OpenPreview),
    ("silent", OnAutoForward::Silent),
    ("ignore", OnAutoForward::Ignore),
];

pub(super) fn forward_ports(field: &Field<'_>) -> Result<Vec<ForwardPort>> {
    let ports = field.list(|item| match item.raw() {
        Json::String(_) => item.parsed(),
        _ => Ok(Some(ForwardPort { host: None, port: item.integer(PORT)? })),
    })?;
    Ok(ports.into_iter().flatten().collect())
}

pub(super) fn app_ports(field: &Field<'_>) -> Result<Vec<PublishedPort>> {
    let ports = field.one_or_list(|item| match item.raw() {
        Json::String(_) => item.parsed(),
        _ => Ok(Some(PublishedPort::on_loopback(item.integer(PORT)?))),
    })?;
    Ok(ports.into_iter().flatten().collect())
}

pub(super) fn ports_attributes(field: &Field<'_>) -> Result<Vec<(PortSelector, PortAttributes)>> {
    field.object()?.fields().map(|field| Ok((field.key().into(), attributes(&field)?))).collect()
}

pub(super) fn attributes(field: &Field<'_>) -> Result<PortAttributes> {
    let object = field.object()?;
    let on_auto_forward = object.or_default("onAutoForward", |field| field.choice(&ON_AUTO_FORWARD))?;
    let attributes = PortAttributes {
        label: object.get("label", Field::string)?,
        protocol: object.or_default("protocol", |field| field.choice(&PROTOCOLS))?,
        on_auto_forward: on_auto_forward.unwrap_or_default(),
        require_local_port: object.or_default("requireLocalPort", Field::boolean)?,
        elevate_if_needed: object.or_default("elevateIfNeeded", Field::boolean)?,
    };
    object.warn_of_unknown_keys();
    Ok(attributes)
}
