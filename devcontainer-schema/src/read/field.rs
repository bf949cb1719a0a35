//! One value of the tree, and the basic types that it can be read as.

use std::str::FromStr;

use serde_json::{Map, Value};

use super::{Object, Result};
use crate::error::Warnings;
use crate::jsonc::{Json, Member, Node};
use crate::source::{Source, excerpt};
use crate::variables::Substitution;
use crate::{Error, InvalidValue, Notice, Problem, Template};

/// What all the fields of one pass share.
pub(crate) struct Reader<'a> {
    pub source: &'a Source,
    pub substitution: Substitution<'a>,
    /// `None` once the file has been checked.
    pub warnings: Option<&'a Warnings>,
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    reader: &'a Reader<'a>,
    node: &'a Node,
    /// The nearest member at or above this value, whose key names it in messages.
    member: Option<&'a Member>,
    /// The top-level property that this value is part of.
    property: Option<&'a str>,
}

impl<'a> Field<'a> {
    pub fn root(reader: &'a Reader<'a>, node: &'a Node) -> Self {
        Self { reader, node, member: None, property: None }
    }

    pub(super) fn child(&self, member: &'a Member) -> Self {
        let property = self.property.or(Some(&member.key));
        Self { reader: self.reader, node: &member.value, member: Some(member), property }
    }

    pub(super) fn raw(&self) -> &'a Json {
        &self.node.json
    }

    pub(super) fn key(&self) -> &'a str {
        self.member.map_or("", |member| &member.key)
    }

    fn key_at(&self) -> usize {
        self.member.map_or(self.node.at, |member| member.key_at)
    }

    fn name(&self) -> String {
        match self.member {
            None => "the JSON here".to_owned(),
            Some(member) if member.value.at == self.node.at => format!("`{}`", excerpt(&member.key)),
            Some(member) => format!("an item of `{}`", excerpt(&member.key)),
        }
    }

    pub(super) fn error(&self, problem: impl Into<Problem>) -> Error {
        self.reader.source.error(self.node.at, problem)
    }

    pub(super) fn key_error(&self, problem: impl Into<Problem>) -> Error {
        self.reader.source.error(self.key_at(), problem)
    }

    pub(super) fn wrong_type(&self, expected: &'static str) -> Error {
        let found = match self.raw() {
            Json::Null => "null",
            Json::Bool(_) => "a boolean",
            Json::Number(_) => "a number",
            Json::String(_) => "a string",
            Json::Array(_) => "an array",
            Json::Object(_) => "an object",
        };
        self.error(Problem::WrongType { what: self.name(), expected, found })
    }

    pub(super) fn warn(&self, notice: impl FnOnce() -> Notice) {
        self.warn_at(self.node.at, notice);
    }

    pub(super) fn warn_of_key(&self, notice: impl FnOnce() -> Notice) {
        self.warn_at(self.key_at(), notice);
    }

    pub(super) fn warn_ignored(&self, because: &'static str) {
        self.warn_of_key(|| Notice::Ignored { what: self.name(), because });
    }

    fn warn_at(&self, at: usize, notice: impl FnOnce() -> Notice) {
        if let Some(warnings) = self.reader.warnings {
            warnings.add(self.reader.source, at, notice);
        }
    }

    pub fn object(&self) -> Result<Object<'a>> {
        match self.raw() {
            Json::Object(members) => Ok(Object::new(*self, members)),
            _ => Err(self.wrong_type("an object")),
        }
    }

    pub(super) fn list<T>(&self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        match self.raw() {
            Json::Array(items) => items.iter().map(|node| read(&Self { node, ..*self })).collect(),
            _ => Err(self.wrong_type("an array")),
        }
    }

    /// An array, or a single item without the brackets.
    pub(super) fn one_or_list<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        if matches!(self.raw(), Json::Array(_)) { self.list(read) } else { Ok(vec![read(self)?]) }
    }

    /// An object whose keys are the author's own.
    pub(super) fn map<T, C: FromIterator<(String, T)>>(
        &self,
        read: impl Fn(&Self) -> Result<T>,
    ) -> Result<C> {
        self.object()?.fields().map(|field| Ok((field.key().to_owned(), read(&field)?))).collect()
    }

    pub(super) fn boolean(&self) -> Result<bool> {
        match self.raw() {
            Json::Bool(value) => Ok(*value),
            _ => Err(self.wrong_type("true or false")),
        }
    }

    pub(super) fn integer<T: TryFrom<u64>>(&self, expected: &'static str) -> Result<T> {
        let Json::Number(number) = self.raw() else { return Err(self.wrong_type(expected)) };
        let value = number.as_u64().and_then(|value| value.try_into().ok());
        let hint = "write a whole number within that range";
        value.ok_or_else(|| self.error(InvalidValue::new(&number.to_string(), expected, hint)))
    }

    /// The string as the file has it, variables and all.
    pub(super) fn written(&self) -> Result<&'a str> {
        match self.raw() {
            Json::String(text) if text.contains('\0') => Err(self.error(InvalidValue::new(
                text,
                "text that a program can take",
                r"remove the `\u0000`",
            ))),
            Json::String(text) => Ok(text),
            _ => Err(self.wrong_type("a string")),
        }
    }

    /// Substitutes in `text`, which is this field's string or a part of it.
    pub(super) fn template(&self, text: &str) -> Result<Template> {
        let property = self.property.unwrap_or_default();
        self.reader.substitution.apply(text, property).map_err(|problem| self.error(problem))
    }

    /// Like [`Self::template`], where no later step will substitute `${containerEnv:...}`.
    pub(super) fn substitute(&self, text: &str) -> Result<String> {
        let template = self.template(text)?;
        if template.has_pending() {
            let because = "it is substituted in `remoteEnv` only";
            self.warn(|| Notice::Ignored { what: "`${containerEnv:...}`".to_owned(), because });
        }
        Ok(template.into_text())
    }

    pub(super) fn string(&self) -> Result<String> {
        self.substitute(self.written()?)
    }

    pub(super) fn strings(&self) -> Result<Vec<String>> {
        self.list(Self::string)
    }

    /// A string, or a number or boolean as text: other tools take `"PORT": 3000`, so files have it.
    pub(super) fn scalar(&self) -> Result<String> {
        match self.raw() {
            Json::Bool(value) => Ok(value.to_string()),
            Json::Number(value) => Ok(value.to_string()),
            _ => self.string(),
        }
    }

    /// The outcome of parsing this string. `None` if that failed only because variables have no values yet.
    pub(super) fn unless_deferred<T>(&self, parsed: Result<T, impl Into<Problem>>) -> Result<Option<T>> {
        match parsed {
            Ok(value) => Ok(Some(value)),
            Err(_) if self.has_unknowns() => Ok(None),
            Err(problem) => Err(self.error(problem)),
        }
    }

    fn has_unknowns(&self) -> bool {
        let defers =
            |node: &Node| matches!(&node.json, Json::String(text) if self.reader.substitution.defers(text));
        match self.raw() {
            Json::Object(members) => members.iter().any(|member| defers(&member.value)),
            _ => defers(self.node),
        }
    }

    pub(super) fn parsed<T: FromStr<Err = InvalidValue>>(&self) -> Result<Option<T>> {
        self.unless_deferred(self.string()?.parse())
    }

    pub(super) fn choice<T: Copy>(&self, choices: &[(&'static str, T)]) -> Result<Option<T>> {
        let text = self.string()?;
        let chosen = choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value);
        self.unless_deferred(chosen.ok_or_else(|| Problem::NotAChoice {
            what: self.name(),
            found: excerpt(&text),
            choices: choices.iter().map(|(name, _)| *name).collect(),
        }))
    }

    /// Any JSON, with variables substituted in its strings but not in its keys.
    pub fn json(&self) -> Result<Value> {
        Ok(match self.raw() {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::Number(value) => Value::Number(value.clone()),
            Json::String(text) => Value::String(self.template(text)?.into_text()),
            Json::Array(_) => Value::Array(self.list(Self::json)?),
            Json::Object(_) => Value::Object(self.json_object()?),
        })
    }

    pub(super) fn json_object(&self) -> Result<Map<String, Value>> {
        self.map(Self::json)
    }
}
