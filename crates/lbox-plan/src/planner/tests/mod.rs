mod behaviour;
mod build;
mod desktop;
mod egress;
mod grants;
mod own_service;
mod paths;
mod resources;
mod services;

use serde_json::{Value, json};

use super::*;
use crate::testing::World;
use crate::{Grant, MountSource, Source, State};

impl World {
    /// A project with these properties, and an image unless they name one.
    fn with(&self, mut properties: Value) -> Project {
        properties.as_object_mut().unwrap().entry("image").or_insert(json!("base"));
        self.project(&properties.to_string())
    }

    fn set(&mut self, name: &str, value: &str) {
        self.host.env.insert(name.into(), value.into());
    }

    fn use_settings(&mut self, text: &str) {
        self.write_settings(text);
        self.host.settings = self.settings(Some(&self.folder)).unwrap();
    }

    fn survey(&self, project: &Project) -> Survey {
        survey(project, None, &self.host, &self.decisions()).unwrap()
    }

    fn try_plan(&self, project: &Project) -> Result<Planned> {
        plan(project, None, &self.host, &self.decisions())
    }

    fn plan(&self, project: &Project) -> Planned {
        self.try_plan(project).unwrap()
    }

    fn plan_on(&self, project: &Project, image: &ImageFacts) -> Planned {
        plan(project, Some(image), &self.host, &self.decisions()).unwrap()
    }

    fn trust(&self, project: &Project) {
        self.decisions().approve(&self.survey(project).requests).unwrap();
    }
}

fn labelled(metadata: &Value) -> ImageFacts {
    ImageFacts {
        labels: [("devcontainer.metadata".into(), metadata.to_string())].into(),
        ..ImageFacts::default()
    }
}

impl Planned {
    fn at(&self, target: &str) -> Option<&MountSource> {
        self.plan.mounts.iter().find(|mount| mount.target == target).map(|mount| &mount.source)
    }

    fn says(&self, words: &str) -> bool {
        self.notices.iter().any(|notice| notice.contains(words))
    }

    fn states(&self) -> Vec<State> {
        self.requests.iter().map(|request| request.state).collect()
    }

    fn holds(&self, text: &str) -> bool {
        serde_json::to_string(&self.plan).unwrap().contains(text)
    }
}
