//! An object with known keys. The keys that were asked for are the known ones, so no list can go stale.

use std::cell::RefCell;

use super::{Field, Result};
use crate::jsonc::{Json, Member};
use crate::source::excerpt;
use crate::{Notice, Problem};

pub(crate) struct Object<'a> {
    field: Field<'a>,
    members: &'a [Member],
    known: RefCell<Vec<&'static str>>,
}

impl<'a> Object<'a> {
    pub(super) fn new(field: Field<'a>, members: &'a [Member]) -> Self {
        Self { field, members, known: RefCell::default() }
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Field<'a>> {
        self.members.iter().map(|member| self.field.child(member))
    }

    /// `null` counts as absent.
    pub(super) fn field(&self, key: &'static str) -> Option<Field<'a>> {
        self.known.borrow_mut().push(key);
        self.fields().find(|field| field.key() == key && !matches!(field.raw(), Json::Null))
    }

    pub(super) fn get<T>(
        &self,
        key: &'static str,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.field(key).as_ref().map(read).transpose()
    }

    pub(super) fn or_default<T: Default>(
        &self,
        key: &'static str,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<T> {
        Ok(self.get(key, read)?.unwrap_or_default())
    }

    /// Call once every known key has been asked for.
    pub(super) fn warn_of_unknown_keys(&self) {
        for field in self.unknown() {
            field.warn_of_key(|| unknown_key(field.key(), &self.known.borrow()));
        }
    }

    /// For `customizations.lbox`, where a misspelt restriction must not be passed over.
    pub(super) fn refuse_unknown_keys(&self) -> Result<()> {
        let Some(field) = self.unknown().next() else { return Ok(()) };
        let likely = likely_name(field.key(), &self.known.borrow());
        Err(field.key_error(Problem::UnknownLboxKey { key: excerpt(field.key()), likely }))
    }

    /// An unknown key that looks like one of `wanted`, and which one.
    pub(super) fn misspelling_of(&self, wanted: &[&'static str]) -> Option<(Field<'a>, &'static str)> {
        self.unknown().find_map(|field| Some((field, likely_name(field.key(), wanted)?)))
    }

    fn unknown(&self) -> impl Iterator<Item = Field<'a>> {
        self.fields().filter(|field| !self.known.borrow().contains(&field.key()))
    }
}

pub(super) fn unknown_key(key: &str, known: &[&'static str]) -> Notice {
    Notice::UnknownKey { key: excerpt(key), likely: likely_name(key, known) }
}

/// The known name that `key` is a few slips away from, or else the start of.
pub fn likely_name<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    // Files choose the names too, and comparing two takes the product of their lengths.
    if key.len() > 64 {
        return None;
    }
    let slips = |name: &str| {
        let allowed = (name.len() / 4).clamp(1, 3).min(name.len().checked_sub(1)?);
        (key.len().abs_diff(name.len()) <= allowed)
            .then(|| strsim::osa_distance(&key.to_ascii_lowercase(), &name.to_ascii_lowercase()))
            .filter(|slips| *slips <= allowed)
    };
    let starts = |name: &str| name.get(..key.len()).is_some_and(|start| start.eq_ignore_ascii_case(key));
    let nearest = known.iter().filter_map(|name| Some((slips(name)?, *name))).min();
    nearest.map(|(_, name)| name).or_else(|| known.iter().copied().find(|name| key.len() > 3 && starts(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_and_endless_names_are_not_suggested() {
        assert_eq!(likely_name("imag", &["", "image"]), Some("image"));
        assert_eq!(likely_name(&"a".repeat(100), &[&"a".repeat(101)]), None);
    }
}
