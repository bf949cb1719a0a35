//! `--format`: the few forms of Go's templates that Docker's callers use.

use std::str::FromStr;

use lbox_base::text;
use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Template(Vec<Piece>);

#[derive(Debug, Clone)]
enum Piece {
    Text(String),
    Field { path: Vec<String>, key: Option<String>, as_json: bool },
}

impl FromStr for Template {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let literal = |text: &str| Piece::Text(text.replace("\\t", "\t").replace("\\n", "\n"));
        if source.starts_with("table") {
            return Err("`table` formats are not supported".into());
        }
        let mut rest = if source == "json" { "{{json .}}" } else { source };
        let mut pieces = Vec::new();
        while let Some((before, after)) = rest.split_once("{{") {
            let (action, after) = after.split_once("}}").ok_or("a {{ is not closed")?;
            let unknown =
                || format!("{{{{{action}}}}} is not a field, `json FIELD` or `index FIELD \"KEY\"`");
            pieces.extend([literal(before), field(action).ok_or_else(unknown)?]);
            rest = after;
        }
        pieces.push(literal(rest));
        Ok(Self(pieces))
    }
}

fn field(action: &str) -> Option<Piece> {
    let words: Vec<_> = action.split_whitespace().collect();
    let unquote = |key: &str| Some(key.strip_prefix('"')?.strip_suffix('"')?.to_owned());
    let (path, key, as_json) = match words[..] {
        [path] => (path, None, false),
        ["json", path] => (path, None, true),
        ["index", path, key] => (path, Some(unquote(key)?), false),
        _ => return None,
    };
    let path = path.strip_prefix('.')?.split_terminator('.').map(String::from).collect();
    Some(Piece::Field { path, key, as_json })
}

impl Template {
    pub fn render(&self, data: &Value) -> Result<String, String> {
        let render = |piece: &Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Field { path, key, as_json } => {
                let value = path.iter().try_fold(data, |value, name| member(value, name));
                let value = value.ok_or_else(|| format!("there is no field .{}", path.join(".")))?;
                Ok(match key.as_ref().map_or(value, |key| &value[key]) {
                    Value::String(string) if !as_json => text::one_line(string),
                    Value::Null if !as_json => String::new(),
                    value => text::json(&value.to_string()),
                })
            }
        };
        self.0.iter().map(render).collect()
    }
}

/// Templates use Go's names, which differ from JSON's in case: `APIVersion` is `ApiVersion`.
fn member<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    value.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn templates() {
        let data = json!({ "Id": "a\nb", "On": true, "Map": { "x.y": "z" } });
        let render = |source: &str| source.parse::<Template>()?.render(&data);
        for (source, expected) in [
            ("{{.On}}\\t{{ json .ID }}", "true\t\"a\\nb\""),
            ("{{index .Map \"x.y\"}}:{{index .Map \"other\"}}", "z:"),
            ("json", &data.to_string()),
        ] {
            assert_eq!(render(source).unwrap(), expected);
        }
        assert_eq!(render("{{.Id}}").unwrap().lines().count(), 1);
        for source in ["{{.Id", "{{}}", "{{.Missing}}", "{{range .Map}}{{end}}", "table {{.Id}}"] {
            assert!(render(source).is_err(), "{source}");
        }
    }
}
