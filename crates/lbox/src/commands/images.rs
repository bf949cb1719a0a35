//! `lbox images`.

use clap::Args;
use indicatif::HumanBytes;
use lbox_base::Result;
use lbox_image::{Image, Reference};
use serde_json::{Value, json};

use crate::context::Context;
use crate::output;

/// List the stored images
#[derive(Debug, Args)]
pub struct Images {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

impl Images {
    pub fn run(&self, context: &Context) -> Result<()> {
        let store = context.store();
        let images = store.list()?;
        if self.json {
            return output::json(&images.iter().map(as_json).collect::<Vec<_>>());
        }
        let row = |image: &Image| {
            let names =
                Some(names(image).join(", ")).filter(|names| !names.is_empty()).unwrap_or("<none>".into());
            let origin = if store.is_built(image)? { "built" } else { "pulled" };
            let id = image.id.chars().take(12).collect();
            Ok([names, id, HumanBytes(image.size).to_string(), format!("{origin} {}", pulled(image))])
        };
        let rows: Vec<_> = images.iter().map(row).collect::<Result<_>>()?;
        output::table(["IMAGE", "ID", "SIZE", "ORIGIN"], rows)
    }
}

pub fn as_json(image: &Image) -> Value {
    json!({ "id": format!("sha256:{}", image.id), "references": names(image), "size": image.size, "pulled": pulled(image) })
}

fn names(image: &Image) -> Vec<String> {
    image.references.iter().map(Reference::short).collect()
}

fn pulled(image: &Image) -> String {
    humantime::format_rfc3339_seconds(image.pulled).to_string()
}
