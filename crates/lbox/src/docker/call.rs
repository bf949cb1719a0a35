//! The part of Docker's command line that the shim knows.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::filter::Filter;
use super::template::Template;

/// Answers the Docker calls that editors attach with; each box is a container
#[derive(Debug, Parser)]
#[command(name = "lbox-docker", no_binary_name = true, args_override_self = true, max_term_width = 100)]
#[command(bin_name = "lbox-docker", arg_required_else_help = true)]
pub struct Call {
    /// Print the Docker version that this stands in for
    #[arg(short, long)]
    pub version: bool,
    #[arg(short, long, hide = true, value_parser = [super::system::CONTEXT])]
    context: Option<String>,
    #[arg(short, long, hide = true)]
    log_level: Option<String>,
    #[command(subcommand)]
    pub verb: Option<Verb>,
}

#[derive(Debug, Subcommand)]
pub enum Verb {
    #[command(flatten)]
    OnContainer(ContainerVerb),
    #[command(flatten)]
    OnSystem(SystemVerb),
    /// Show version numbers
    Version(Format),
    /// List the only context
    #[command(subcommand)]
    Context(ContextVerb),
    /// List the projects' volumes
    #[command(subcommand)]
    Volume(VolumeVerb),
    #[command(subcommand, hide = true)]
    Container(ContainerVerb),
    #[command(subcommand, hide = true)]
    Image(ImageVerb),
    #[command(subcommand, hide = true)]
    System(SystemVerb),
}

#[derive(Debug, Subcommand)]
pub enum ContainerVerb {
    /// List boxes
    #[command(aliases = ["ls", "list"])]
    Ps(Ps),
    /// Describe boxes or images
    Inspect(Inspect),
    /// Run a command in a running box
    Exec(Exec),
    /// Start boxes as they were last approved
    Start {
        #[arg(required = true)]
        containers: Vec<String>,
    },
    /// Stop boxes
    Stop {
        /// A box always gets the same time.
        #[arg(short, long, alias = "time", hide = true, allow_negative_numbers = true)]
        timeout: Option<i32>,
        #[arg(required = true)]
        containers: Vec<String>,
    },
}

#[derive(Debug, Subcommand)]
pub enum SystemVerb {
    /// Count boxes and images
    Info(Format),
    /// Print a line whenever a box starts or stops
    Events {
        #[arg(short, long)]
        filter: Vec<Filter>,
        #[arg(long)]
        format: Option<Template>,
    },
}

#[derive(Debug, Subcommand)]
pub enum ContextVerb {
    /// List the only context
    #[command(alias = "list")]
    Ls(Listing),
    /// Print its name
    Show,
    /// Describe it
    Inspect {
        #[command(flatten)]
        format: Format,
        #[arg(value_parser = [super::system::CONTEXT])]
        name: Option<String>,
    },
}

#[derive(Debug, Subcommand)]
pub enum VolumeVerb {
    /// List the projects' volumes
    #[command(alias = "list")]
    Ls {
        #[command(flatten)]
        listing: Listing,
        #[arg(short, long)]
        filter: Vec<Filter>,
    },
}

#[derive(Debug, Subcommand)]
pub enum ImageVerb {
    Inspect(Inspect),
}

#[derive(Debug, Args)]
pub struct Format {
    #[arg(short, long)]
    pub format: Option<Template>,
}

#[derive(Debug, Args)]
pub struct Listing {
    /// Print only ids
    #[arg(short, long)]
    pub quiet: bool,
    #[arg(long)]
    pub format: Option<Template>,
}

#[derive(Debug, Args)]
pub struct Ps {
    /// Include stopped boxes
    #[arg(short, long)]
    pub all: bool,
    /// Print whole ids
    #[arg(long)]
    pub no_trunc: bool,
    #[arg(short, long)]
    pub filter: Vec<Filter>,
    #[command(flatten)]
    pub listing: Listing,
}

#[derive(Debug, Args)]
pub struct Inspect {
    #[arg(long = "type")]
    pub kind: Option<Kind>,
    #[command(flatten)]
    pub format: Format,
    #[arg(required = true)]
    pub names: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Container,
    Image,
}

#[derive(Debug, Args)]
pub struct Exec {
    /// Pass standard input on
    #[arg(short, long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub interactive: Option<bool>,
    /// Give the command a terminal
    #[arg(short, long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub tty: Option<bool>,
    /// Leave it running, with its output in `lbox logs`
    #[arg(short, long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub detach: Option<bool>,
    /// [default: the container user]
    #[arg(short, long, value_name = "USER[:GROUP]")]
    pub user: Option<String>,
    /// A name alone passes the host's value
    #[arg(short, long, value_name = "NAME=VALUE", allow_hyphen_values = true)]
    pub env: Vec<String>,
    /// [default: the workspace]
    #[arg(short, long, value_name = "DIR")]
    pub workdir: Option<PathBuf>,
    /// One list, since options end at the container's name.
    #[arg(required = true, trailing_var_arg = true, num_args = 2.., value_names = ["CONTAINER", "CMD"])]
    #[arg(help = "The box, the command and its arguments")]
    pub words: Vec<OsString>,
}

/// Whether these words would make, change or remove a container or an image.
pub fn manages(words: &[OsString]) -> bool {
    let verbs = ["build", "buildx", "commit", "compose", "create", "pull", "push", "rm", "rmi", "run", "tag"];
    let mut words = words.iter().filter_map(|word| word.to_str());
    let before_verb = ["container", "image", "volume", "--context", super::system::CONTEXT];
    words.find(|word| !before_verb.contains(word)).is_some_and(|verb| verbs.contains(&verb))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exec(line: &str) -> Exec {
        match Call::try_parse_from(line.split(' ')).unwrap().verb {
            Some(
                Verb::OnContainer(ContainerVerb::Exec(exec)) | Verb::Container(ContainerVerb::Exec(exec)),
            ) => exec,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn exec_takes_every_spelling() {
        for line in [
            "exec -i -t -u dev -e A=1 -e B -w /w app ls -u -- x",
            "exec -itudev -eA=1 -e=B -w/w app ls -u -- x",
            "exec -ti -u root -u dev --env A=1 --env=B --workdir=/w -- app ls -u -- x",
            "--context default container exec --interactive --tty=true -d=false --user=dev -e A=1 -e B -w /w app ls -u -- x",
        ] {
            let exec = exec(line);
            assert_eq!((exec.interactive, exec.tty), (Some(true), Some(true)), "{line}");
            assert_ne!(exec.detach, Some(true));
            assert_eq!((exec.user, exec.workdir), (Some("dev".into()), Some("/w".into())));
            assert_eq!(exec.env, ["A=1", "B"]);
            assert_eq!(exec.words, ["app", "ls", "-u", "--", "x"]);
        }
        assert_eq!(exec("exec app -i").words, ["app", "-i"]);
    }

    #[test]
    fn another_daemon_is_never_mistaken_for_this_one() {
        for line in ["-H tcp://elsewhere ps", "--context elsewhere ps"] {
            assert!(Call::try_parse_from(line.split(' ')).is_err(), "{line}");
        }
    }
}
