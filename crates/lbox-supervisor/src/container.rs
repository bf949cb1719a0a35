//! What the dev container and its siblings have in common: a root filesystem, and a Plan's wishes.

use std::io::PipeWriter;
use std::path::PathBuf;

use lbox_base::Result;
use lbox_plan::{Kernel, Ulimit};
use lbox_runtime::container::{Capabilities, Container, Init, Seccomp};
use lbox_runtime::fs::{Root, Stage};
use lbox_runtime::ids::Namespaces;
use lbox_runtime::init::{Limit, Setup};

#[derive(Debug)]
pub(crate) struct Parts<'a> {
    pub root: &'a Root,
    /// The mounts that must arrive read-only.
    pub read_only: &'a [PathBuf],
    pub namespaces: &'a Namespaces,
    pub hostname: &'a str,
    pub kernel: &'a Kernel,
    pub extra_groups: &'a [String],
    pub login_variables: bool,
    pub cgroup: Option<String>,
}

impl Parts<'_> {
    /// Starts the container's init, and nothing of its image.
    pub fn start(self, stage: &Stage, output: PipeWriter, notices: &mut Vec<String>) -> Result<Init> {
        let Self { root, read_only, namespaces, hostname, kernel, extra_groups, login_variables, cgroup } =
            self;
        let container = Container {
            root,
            namespaces,
            hostname,
            sysctls: &kernel.sysctls,
            seccomp: if kernel.privileged || kernel.wide_seccomp { Seccomp::Wide } else { Seccomp::Default },
            no_new_privileges: kernel.no_new_privileges,
            cgroup,
            setup: Setup {
                capabilities: Capabilities::new(&kernel.cap_add, &kernel.cap_drop, kernel.privileged)?,
                limits: kernel.ulimits.iter().map(|asked| limit(asked, notices)).collect::<Result<_>>()?,
                extra_groups: extra_groups.into(),
                host_groups: kernel.host_groups,
                read_only: read_only.into(),
                login_variables,
            },
            output: output.into(),
        };
        let init = container.start(stage)?;
        crate::rootfs::workspace::guard::check_arrival(root, init.pid)?;
        Ok(init)
    }
}

fn limit(asked: &Ulimit, notices: &mut Vec<String>) -> Result<Limit> {
    let limit = Limit { name: asked.name.clone(), soft: asked.soft, hard: asked.hard };
    let ceiling = limit.ceiling()?;
    let notice = format!("ulimit {} is capped at {ceiling}, your own hard limit on the host", limit.name);
    if limit.hard > ceiling && !notices.contains(&notice) {
        notices.push(notice);
    }
    Ok(limit)
}
