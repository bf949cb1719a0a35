//! `lbox docker`.

use std::ffi::OsString;

use clap::Args;
use lbox_base::Result;

use crate::context::Context;
use crate::docker;

/// Answer the Docker calls that editors attach with
#[derive(Debug, Args)]
#[command(disable_help_flag = true)]
pub struct Docker {
    /// As for Docker; `lbox docker --help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
    words: Vec<OsString>,
}

impl Docker {
    pub fn run(&self, context: &Context) -> Result<u8> {
        docker::run(context, &self.words)
    }
}
