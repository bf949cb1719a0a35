//! `lbox man-pages`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Args, Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold};
use lbox_base::{Context as _, Result};

use super::Cli;
use crate::docker::Call;

/// What the first page says beyond the command line.
const OVERVIEW: &str = include_str!("../../../../packaging/overview.roff");
const POINTER: &str = ".SH \"SEE ALSO\"\n.BR lbox (1)\n";

/// Write a man page for each command
///
/// The packages install these already. Otherwise, man finds them in ~/.local/share/man/man1.
#[derive(Debug, Args)]
pub struct ManPages {
    /// The folder to write to; it is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl ManPages {
    pub fn run(&self, directory: Option<&Path>) -> Result<()> {
        let folder = directory.unwrap_or(Path::new("")).join(&self.folder);
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        // The shim's own page replaces that of `lbox docker`, which only passes its words on.
        for (program, ending) in [(Cli::command(), OVERVIEW), (Call::command(), POINTER)] {
            let mut program = program.disable_help_subcommand(true);
            program.build();
            write_pages(&program, ending, &folder)?;
        }
        Ok(())
    }
}

fn write_pages(command: &Command, ending: &str, folder: &Path) -> Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    let path = folder.join(format!("{name}.1"));
    page(command, name)
        .and_then(|page| fs::write(&path, [&page, ending.as_bytes()].concat()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    subcommands(command).try_for_each(|command| write_pages(command, POINTER, folder))
}

fn subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

fn page(command: &Command, name: &str) -> io::Result<Vec<u8>> {
    let man = Man::new(command.clone())
        .title(name.to_uppercase())
        // With no date at all, the later fields would move up.
        .date("\"\"")
        .source(concat!("lbox ", env!("CARGO_PKG_VERSION")))
        .manual("lbox Manual");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    synopsis(command).to_writer(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if subcommands(command).next().is_some() {
        man.render_subcommands_section(&mut page)?;
    }
    Ok(page)
}

/// As `--help` has it. The generator's own shows every flag as if it took no value.
fn synopsis(command: &Command) -> Roff {
    let mut section = Roff::new();
    section.control("SH", ["SYNOPSIS"]);
    for line in command.clone().render_usage().to_string().trim_start_matches("Usage:").lines() {
        section.control("PP", []).text([bold(line.trim())]);
    }
    section
}
