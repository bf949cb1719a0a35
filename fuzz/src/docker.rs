//! The Docker shim's command line.

#[path = "../../crates/lbox/src/docker/call.rs"]
mod call;
#[path = "../../crates/lbox/src/docker/filter.rs"]
mod filter;
#[path = "../../crates/lbox/src/docker/template.rs"]
mod template;

mod system {
    pub const CONTEXT: &str = "default";
}

use call::Call;
use clap::Parser;
use serde_json::json;
use template::Template;

use crate::input::{assert_inert, parts};

/// Parts: arguments, one to a line; a template; and text from a box, which the template shows.
pub fn command_line(data: &[u8]) {
    let [lines, template, text] = parts(data);
    if let Err(error) = Call::try_parse_from(lines.lines()) {
        assert!(!error.to_string().is_empty());
    }
    let container = json!({"Name": text, "Config": {"Env": [text], "Labels": {"a": text}}});
    if let Ok(shown) = template.parse::<Template>().and_then(|template| template.render(&container)) {
        assert_inert(shown, &format!("\n\t{template}"));
    }
}
