//! `extends`: a service that starts as a copy of another, perhaps from another file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lbox_base::Result;

use super::merge::{merge, settle};
use super::paths::folder_of;
use super::{Environment, Loader, MAX_CHAIN, only_keys};
use crate::{Map, Node, Value};

impl Loader<'_> {
    /// Spells out each `extends` of a document, in which the path of a `file` starts from `folder`.
    pub(super) fn extend(&self, document: &mut Node, folder: &Path, environment: &Environment) -> Result<()> {
        let path = document.place.path().to_owned();
        let Some(Value::Map(services)) = document.get_mut("services").map(|node| &mut node.value) else {
            return Ok(());
        };
        if services.values().all(|service| service.get("extends").is_none()) {
            return Ok(());
        }
        let file = Rc::new(File { path, folder: folder.into(), services: services.clone() });
        let mut extender = Extender { loader: self, environment, files: HashMap::new() };
        for (name, service) in services.iter_mut().filter(|(_, service)| service.get("extends").is_some()) {
            *service = extender.service(&file, name, service, &[])?;
        }
        Ok(())
    }
}

struct File {
    path: PathBuf,
    folder: PathBuf,
    services: Map,
}

/// A service and its file.
type Link<'a> = (&'a str, &'a Path);

struct Extender<'a> {
    loader: &'a Loader<'a>,
    environment: &'a Environment,
    files: HashMap<PathBuf, Rc<File>>,
}

impl Extender<'_> {
    /// `service` on top of all that it extends. `chain` has the services that led here.
    fn service(&mut self, file: &Rc<File>, name: &str, service: &Node, chain: &[Link]) -> Result<Node> {
        let mut service = self.loader.budget.copy(service, &service.key_place)?;
        let Some(extends) = service.take("extends").filter(|extends| !extends.is_null()) else {
            return Ok(service);
        };
        only_keys(&extends, "extends", &["service", "file"])?;
        let wanted = extends.get("service").unwrap_or(&extends);
        let base_name =
            wanted.scalar().ok_or_else(|| wanted.error("`extends` needs the name of a `service`"))?;
        let base_file = match extends.get("file") {
            Some(path) => self.file(path, &file.folder)?,
            None => file.clone(),
        };
        let base = base_file.services.get(base_name).ok_or_else(|| {
            let names: Vec<_> = base_file.services.keys().map(String::as_str).collect();
            wanted
                .error(format!("{} has no such service", base_file.path.display()))
                .or_hint(format!("name another `file`, or one of these: {}", names.join(", ")))
        })?;
        let chain = [chain, &[(name, &file.path)]].concat();
        check_chain(&chain, (base_name, &base_file.path), wanted)?;

        let mut merged = self.service(&base_file, base_name, base, &chain)?;
        settle(&mut merged);
        // A tag on the whole service is about earlier files, not about what it extends.
        let (tag, place, key_place) = (service.tag.take(), service.place.clone(), service.key_place.clone());
        merge(&mut merged, service, &["services", name])?;
        Ok(Node { value: merged.value, place, key_place, tag })
    }

    fn file(&mut self, named: &Node, folder: &Path) -> Result<Rc<File>> {
        let path = self.loader.base(folder).path(named)?;
        if let Some(file) = self.files.get(&path) {
            return Ok(file.clone());
        }
        let folder = folder_of(&path).to_owned();
        let mut all = named.with(Value::Null);
        for mut document in self.loader.named_documents(&path, named)? {
            // Nothing else is taken from this file, so nothing else may ask for a variable.
            let Some(services) = document.take("services") else { continue };
            document.value = Value::Map(Map::from([("services".into(), services)]));
            self.loader.prepare(&mut document, &folder, self.environment)?;
            merge(&mut all, document, &[])?;
        }
        let services = match all.take("services").map(|services| services.value) {
            Some(Value::Map(services)) => services,
            _ => return Err(named.error("this file has no `services`")),
        };
        let file = Rc::new(File { path: path.clone(), folder, services });
        self.files.insert(path, file.clone());
        Ok(file)
    }
}

fn check_chain(chain: &[Link], next: Link, place: &Node) -> Result<()> {
    if let Some(start) = chain.iter().position(|link| *link == next) {
        let cycle = [&chain[start..], &[next]].concat();
        let is_one_file = cycle.iter().all(|(_, path)| *path == next.1);
        let show = |(name, path): &Link| {
            if is_one_file { name.to_string() } else { format!("{name} of {}", path.display()) }
        };
        let cycle = cycle.iter().map(show).collect::<Vec<_>>().join(" -> ");
        return Err(place
            .error(format!("services extend each other: {cycle}"))
            .or_hint("remove one `extends`"));
    }
    if chain.len() > MAX_CHAIN {
        return Err(place.error(format!("more than {MAX_CHAIN} services extend one another")));
    }
    Ok(())
}
