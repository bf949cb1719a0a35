//! Mounts. A string is split before it is substituted, so a comma or quote in a path stays in the path.

use super::object::{likely_name, unknown_key};
use super::{Field, Result};
use crate::Mount;
use crate::jsonc::Json;
use crate::mount::{OPTIONS, join_options, split_options};
use crate::variables::references;

pub(super) fn mounts(field: &Field<'_>) -> Result<Vec<Mount>> {
    Ok(field.list(mount)?.into_iter().flatten().collect())
}

pub(super) fn mount(field: &Field<'_>) -> Result<Option<Mount>> {
    let options = match field.raw() {
        Json::String(_) => string_options(field, field.written()?)?,
        Json::Object(_) => object_options(field)?,
        _ => return Err(field.wrong_type("a string or an object")),
    };
    field.unless_deferred(Mount::from_options(&options))
}

fn string_options(field: &Field<'_>, written: &str) -> Result<Vec<String>> {
    let variables: Vec<_> = references(written).collect();
    let variable_at =
        |at| variables.binary_search_by_key(&at, |span| span.start).ok().map(|n| variables[n].len());
    let options = split_options(written, variable_at).map_err(|invalid| field.error(invalid))?;
    for option in &options {
        // Docker has many more options. Those are for the caller to name; only slips are reported here.
        let key = option.split('=').next().unwrap_or_default().trim();
        if !is_known(key) && likely_name(key, OPTIONS).is_some() {
            field.warn(|| unknown_key(key, OPTIONS));
        }
    }
    options.iter().map(|option| field.substitute(option)).collect()
}

fn object_options(field: &Field<'_>) -> Result<Vec<String>> {
    let mut options = Vec::new();
    for field in field.object()?.fields().filter(|field| !matches!(field.raw(), Json::Null)) {
        let key = field.key();
        if is_known(key) {
            options.push(format!("{key}={}", field.scalar()?));
        } else {
            field.warn_of_key(|| unknown_key(key, OPTIONS));
            // Cut at `=`, an unknown key could pass for a known option.
            options.push(key.replace('=', " "));
        }
    }
    Ok(options)
}

fn is_known(key: &str) -> bool {
    OPTIONS.iter().any(|option| option.eq_ignore_ascii_case(key.trim()))
}

/// `runArgs`, with the value of each `--mount` quoted again after substitution.
pub(super) fn run_args(field: &Field<'_>) -> Result<Vec<String>> {
    let mut previous = "";
    field.list(|item| {
        let written = item.written()?;
        let follows_flag = std::mem::replace(&mut previous, written) == "--mount";
        match written.strip_prefix("--mount=") {
            Some(mount) => Ok(format!("--mount={}", join_options(&string_options(item, mount)?))),
            None if follows_flag => Ok(join_options(&string_options(item, written)?)),
            None => item.string(),
        }
    })
}
