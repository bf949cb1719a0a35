//! The changes that the user has not been told of.
//!
//! Only what finds room here is recorded, and only the user makes room. So no flood pushes anything out.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use lbox_audit::Event;
use lbox_base::stored::Stored;
use lbox_base::{Context, Result};
use serde::{Deserialize, Serialize};

const NEWS: &str = "news.json";
/// For each reason, so that files of one sort cannot hide another.
const ROOM: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct News {
    pub workspace: PathBuf,
    pub events: Vec<Event>,
}

impl Stored for News {
    const VERSION: u32 = 1;
}

impl News {
    /// `audit` is the box's record.
    pub fn is_waiting(audit: &Path) -> bool {
        audit.with_file_name(NEWS).exists()
    }

    /// Gives each piece of news once.
    pub fn take(audit: &Path) -> Result<Option<Self>> {
        if !Self::is_waiting(audit) {
            return Ok(None);
        }
        let (_lock, file) = (lock(audit)?, audit.with_file_name(NEWS));
        let Some(news) = Self::load(&file)? else { return Ok(None) };
        fs::remove_file(&file).with_context(|| format!("cannot delete {}", file.display()))?;
        Ok(Some(news))
    }

    fn add(&mut self, event: Event) {
        let event = match about(&event) {
            Some(subject) if self.events.iter().any(|it| about(it) == Some(subject)) => return,
            Some((_, why))
                if self.events.iter().filter_map(about).filter(|it| it.1 == why).count() >= ROOM =>
            {
                Event::WatchLimited { reason: format!("more files changed than are listed ({why})") }
            }
            _ => event,
        };
        if !self.events.contains(&event) {
            self.events.push(event);
        }
    }
}

/// The path, and why it matters.
fn about(event: &Event) -> Option<(&str, &str)> {
    match event {
        Event::FileChanged { path, why, .. } => Some((path, why)),
        _ => None,
    }
}

pub fn add(audit: &Path, workspace: &Path, events: Vec<Event>) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let (_lock, file) = (lock(audit)?, audit.with_file_name(NEWS));
    let mut news = News { workspace: workspace.into(), ..News::load(&file)?.unwrap_or_default() };
    let known = news.events.len();
    events.into_iter().for_each(|event| news.add(event));
    news.events[known..].iter().try_for_each(|event| lbox_audit::append(audit, event))?;
    if news.events.len() > known { news.save(&file) } else { Ok(()) }
}

fn lock(audit: &Path) -> Result<File> {
    let lock = super::lock_file(audit, "news.lock")?;
    lock.lock().context("cannot lock the news of the workspace").map(|()| lock)
}
