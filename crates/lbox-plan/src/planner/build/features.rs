//! The Features that the project and the user ask for.

use devcontainer_schema::{Config, Feature};

use super::paths::Place;
use crate::error::Error;
use crate::planner::ledger::{Ledger, Phase};
use crate::{BuildInput, FeaturePlan, Project};

pub(super) fn features(
    project: &Project,
    config: &Config,
    ledger: &Ledger<'_>,
) -> Result<FeaturePlan, Error> {
    let text = |value: &toml::Value| match value {
        toml::Value::String(text) => Ok(text.clone()),
        toml::Value::Boolean(value) => Ok(value.to_string()),
        toml::Value::Integer(value) => Ok(value.to_string()),
        _ => Err(Error::invalid(
            "Feature option in config.toml",
            value.type_str(),
            "a string, or true or false",
        )),
    };
    let mut personal = Vec::new();
    for (id, options) in &ledger.host.settings.features {
        if !config.features.iter().any(|team| team.id == *id) {
            let options = options.iter().map(|(name, value)| Ok((name.clone(), text(value)?)));
            personal.push(Feature { id: id.clone(), options: options.collect::<Result<_, Error>>()? });
        }
    }
    let mut plan = FeaturePlan {
        team: config.features.clone(),
        personal,
        install_order: config.override_feature_install_order.clone(),
        config: project
            .config
            .as_ref()
            .map_or(project.folder.join(".devcontainer.json"), |it| it.path.clone()),
        ..FeaturePlan::default()
    };
    for local in config.features.iter().filter(|it| FeaturePlan::is_local(&it.id)) {
        let place =
            Place::find(BuildInput::Feature, local.id.as_ref(), plan.folder(), &project.folder, ledger)?;
        if ledger.phase == Phase::Start && !place.path.real.starts_with(&project.folder) {
            plan.outside.insert(local.id.clone(), place.required()?.real);
        }
    }
    Ok(plan)
}
