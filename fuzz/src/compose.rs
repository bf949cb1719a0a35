//! Compose files and `.env`.

use std::path::Path;

use lbox_base::Result;
use lbox_compose::Reader;

use crate::input::parts;

/// Every other file is the second Compose file, so that `extends` and `include` find something.
struct Files {
    first: String,
    other: String,
    env: String,
}

impl Reader for Files {
    fn file(&self, path: &Path) -> Result<Option<String>> {
        Ok(Some(match path.to_str() {
            Some("/p/compose.yaml") => self.first.clone(),
            Some(path) if path.ends_with(".env") => self.env.clone(),
            _ => self.other.clone(),
        }))
    }

    fn variable(&self, name: &str) -> Option<String> {
        (name == "HOME").then(|| "/home/me".into())
    }
}

/// Parts: two Compose files and `.env`. What a service depends on exists, and starts before it.
pub fn project(data: &[u8]) {
    let [first, other, env] = parts(data);
    let files = Files { first, other, env };
    let Ok(model) = lbox_compose::load(&["/p/compose.yaml".into(), "/p/more.yaml".into()], &files) else {
        return;
    };
    for service in model.services.values() {
        assert!(service.depends_on.keys().all(|name| model.services.contains_key(name)));
        assert!(service.networks.keys().all(|name| model.networks.contains_key(name)));
        assert!(service.env_file.iter().all(|file| file.path.is_absolute()));
    }
    let order = model.select(&[], &["*".into()]).unwrap_or_default();
    for (place, service) in order.iter().enumerate() {
        assert!(service.depends_on.keys().all(|name| order[..place].iter().any(|it| it.name == *name)));
    }
}
