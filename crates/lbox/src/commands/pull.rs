//! `lbox pull`.

use clap::Args;
use lbox_base::Result;

use crate::context::Context;
use crate::{images, output};

/// Fetch an image, or the latest that its name leads to
#[derive(Debug, Args)]
pub struct Pull {
    #[arg(value_name = "REF")]
    reference: String,
    /// Print the image as JSON
    #[arg(long)]
    json: bool,
}

impl Pull {
    pub fn run(&self, context: &Context) -> Result<()> {
        let _lease = context.lease()?;
        let image = images::pull(context, &self.reference.parse()?)?;
        if self.json { output::json(&super::images::as_json(&image)) } else { Ok(()) }
    }
}
